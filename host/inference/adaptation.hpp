// Tuning of the step size and the trajectory's length from the whole population.
#pragma once

#include "host/inference/chains.hpp"

namespace shoal {

/// The step size to begin with, under a metric that fits.
double first_step_size(Index dimension, bool uses_gradient);

/// Makes one iteration, then moves the step size so that the mean acceptance nears its aim. The mean is
/// arithmetic: one stuck chain in thousands must not stop the rest. `caution` from 0 raises the aim.
Tallies iterate_and_adapt(Chains& chains, Tuning& tuning, int caution = 0);

/// The number of leapfrog steps that gives the most effective draws for each gradient, for the coordinate
/// that mixes worst. `centres` has the centre of each chain's mode.
double probe_length(Chains& chains, const Matrix& centres, double jump_acceptance);

/// The same as `iterate_and_adapt` where a few directions are far stiffer than the rest, as in a network.
/// There acceptance stays high until the steps become unstable, so divergences are what must limit them.
Tallies iterate_below_cliff(Chains& chains, Tuning& tuning, int caution);

}  // namespace shoal
