// Whether the solver's error changes the posterior (Timonen et al., 2023).
#pragma once

#include "host/inference/target.hpp"

namespace shoal {

/// Solves some of `positions` again with tolerances a hundred times tighter. The answer is yes unless the
/// importance weights between the two solves are nearly flat, and the gradients agree in the coordinates
/// that `metric_factor` whitens.
bool solver_error_matters(Target& target, const Matrix& positions, const Matrix& metric_factor);

/// Tightens the tolerances a hundredfold. Returns false if double precision leaves no room for that.
bool tighten(kernel::SolverSettings& solver);

}  // namespace shoal
