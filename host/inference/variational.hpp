// A variational fit from start to verdict: search, fit a normal, draw from it, and weigh the draws.
#pragma once

#include "host/inference/draws.hpp"
#include "host/inference/target.hpp"

namespace shoal {

/// Fills in the run's ELBO, its trace, Pareto k and the verdict. May leave the target's tolerances tighter.
Draws approximate_posterior(Target& target, const VariationalOptions& options, Run& run);

}  // namespace shoal
