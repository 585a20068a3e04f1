// Hamiltonian dynamics in whitened coordinates: momentum p is standard normal and velocity is L p.
// Everything here acts only on the lanes of its mask, so that chains can be at different stages.
#pragma once

#include "kernels/samplers/chain.hpp"

namespace shoal::kernel {

constexpr Scalar divergent_energy = 1000;
constexpr int most_reflections = 64;

SHOAL_FUNCTION Real energy(const Chain& chain) {
  Real kinetic{};
  for (Index i = 0; i < chain.dimension; ++i) kinetic += chain.momentum[i] * chain.momentum[i];
  return 0.5 * kinetic - chain.log_density(chain.proposal);
}

/// force = L' gradient at the proposal. Without gradients there is none, and a trajectory of one step is a
/// random-walk proposal.
SHOAL_FUNCTION void update_force(const Chain& chain, Mask mask) {
  for (Index i = 0; i < chain.dimension; ++i) chain.work.set(i, splat(0));
  for (Index i = 0; i < chain.dimension && chain.arguments.uses_gradient != 0; ++i)
    chain.metric.add_row(i, chain.gradient(chain.proposal, i), chain.work);
  chain.force.copy(chain.work, chain.dimension, mask);
}

SHOAL_FUNCTION void half_kick(const Chain& chain, Mask mask) {
  const Real half_step = 0.5 * chain.scratch[scratch_step];
  for (Index i = 0; i < chain.dimension; ++i)
    chain.momentum.set(i, mask, chain.momentum[i] + half_step * chain.force[i]);
}

/// Starts a trajectory at the current point, with fresh momentum and a step size of its own. One step size in
/// five is much smaller, which frees a chain from a region too narrow for the shared size.
SHOAL_FUNCTION void start_trajectory(const Chain& chain, Mask mask, Scalar share_of_small_steps) {
  chain.proposal.copy(chain.current, chain.layout.rows(), mask);
  Random momenta = chain.random(Purpose::momentum);
  for (Index i = 0; i < chain.dimension; ++i) chain.momentum.set(i, mask, momenta.normal());
  Random steps = chain.random(Purpose::step_size);
  const Mask small = steps.uniform() < share_of_small_steps;
  const Real u = steps.uniform();
  chain.scratch.set(scratch_step, mask,
                    chain.tuning[tuning_step_size] * select(small, exp(-3.5 * u), 0.7 + 0.5 * u));
  chain.scratch.set(scratch_energy, mask, energy(chain));
  update_force(chain, mask);
}

/// Moves in a straight line, bouncing off the walls. Returns the lanes that were still bouncing at the limit.
SHOAL_FUNCTION Mask drift_between_walls(const Chain& chain, Mask moving) {
  const Scalar* walls = chain.arguments.walls.data();
  const Real sign = select(chain.scratch[scratch_step] < 0.0, splat(-1), splat(1));
  Real left = abs(chain.scratch[scratch_step]);
  for (int bounce = 0; bounce < most_reflections && any(moving); ++bounce) {
    Real time = left;
    Real wall = splat(-1);
    for (Index i = 0; i < chain.dimension; ++i) {
      const Real velocity = sign * chain.metric.row_times(i, chain.momentum);
      chain.work.set(i, velocity);
      const Real ahead = select(velocity > 0.0, splat(walls[2 * i + 1]), splat(walls[2 * i]));
      const Real until = abs((ahead - chain.proposal[i]) / velocity);
      wall = select(until < time, splat(static_cast<Scalar>(i)), wall);
      time = smaller(until, time);
    }
    for (Index i = 0; i < chain.dimension; ++i)
      chain.proposal.set(i, moving, chain.proposal[i] + time * chain.work[i]);
    left -= time;
    moving = moving & (wall >= 0.0);
    for (Index i = 0; i < chain.dimension; ++i) {
      const Mask hit = moving & (wall == static_cast<Scalar>(i));
      if (!any(hit)) continue;
      const Real change = -2.0 * sign * chain.work[i] / chain.metric.row_norm_squared(i);
      chain.metric.add_row(i, select(hit, change, splat(0)), chain.momentum);
    }
  }
  return moving;
}

/// The half of a leapfrog step that comes before the model is evaluated.
SHOAL_FUNCTION void begin_leapfrog(const Chain& chain, Mask mask) {
  half_kick(chain, mask);
  Mask lost = no_lanes();
  if (chain.arguments.walls.size() > 0) {
    lost = drift_between_walls(chain, mask);
  } else {
    const Real step = chain.scratch[scratch_step];
    for (Index i = 0; i < chain.dimension; ++i)
      chain.proposal.set(i, mask, chain.proposal[i] + step * chain.metric.row_times(i, chain.momentum));
  }
  chain.proposal.set(chain.layout.status(), mask, select(lost, code(zero_density), code(ok)));
  chain.tallies.add(tally_evaluations, indicator(mask & !lost));
}

/// The half that comes after. Returns the fall in energy since the start, which is -infinity where the
/// trajectory has failed or diverged; those lanes are counted by cause and evaluated no more.
SHOAL_FUNCTION Real end_leapfrog(const Chain& chain, Mask mask) {
  update_force(chain, mask);
  half_kick(chain, mask);
  const Real fall = chain.scratch[scratch_energy] - energy(chain);
  const Real status = chain.proposal[chain.layout.status()];
  const Mask ended = mask & !(fall > -divergent_energy);
  if (!any(ended)) return fall;
  const Mask diverged =
      ended & (status == code(ok)) & (splat(static_cast<Scalar>(chain.arguments.uses_gradient)) != 0.0);
  chain.tallies.add(tally_divergences, indicator(diverged));
  for (int cause = too_many_steps; cause <= undefined_density; ++cause)
    chain.tallies.add(tally_of(static_cast<Status>(cause)),
                      indicator(ended & (status == code(static_cast<Status>(cause)))));
  chain.scratch.set(scratch_diverged, diverged, splat(1));
  chain.proposal.set(chain.layout.status(), ended, code(skipped));
  return select(ended, -infinity(), fall);
}

}  // namespace shoal::kernel
