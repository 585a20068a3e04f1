// Point estimates: climbs from many starts, refines the distinct optima, and gives standard errors.
#pragma once

#include "host/inference/target.hpp"
#include "shoal/results.hpp"

namespace shoal {

/// Throws InputError if the objective grows without limit as the scale of a prior shrinks.
void refuse_degenerate_optimum(const Model& model, Objective objective);

/// Fills in the run's estimates, modes, log-likelihood and verdict, and gives the parameters at the best
/// optimum. The target must be in Coordinates::without_jacobian, and is left with tight tolerances.
Matrix find_optimum(Target& target, const OptimizeOptions& options, Run& run);

}  // namespace shoal
