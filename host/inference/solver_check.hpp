// Whether the solver's error changes the posterior (Timonen et al., 2023).
#pragma once

#include "host/inference/simulator.hpp"
#include "host/inference/target.hpp"

namespace shoal {

/// Solves some of `positions` again with tolerances a hundred times tighter. The answer is yes unless the
/// importance weights between the two solves are nearly flat, and the gradients agree in the coordinates
/// that `metric_factor` whitens.
bool solver_error_matters(Target& target, const Matrix& positions, const Matrix& metric_factor);

/// How far the first few trajectories move when they are solved more accurately, as a share of the largest
/// size that a state has in them.
double trajectory_error(Simulator& simulator, const Origin& origin, Index trajectories);

/// Tightens the tolerances a hundredfold. Returns false if double precision leaves no room for that, or if
/// the user fixed the step.
bool tighten(kernel::SolverSettings& solver);

/// What to tell the user if the error matters and cannot be made smaller.
std::string solver_error_problem(const kernel::SolverSettings& solver);

}  // namespace shoal
