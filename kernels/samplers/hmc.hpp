// Hamiltonian Monte Carlo with one trajectory length for all chains. The host launches `start`, then
// (`drift`, the model, `kick`) for each leapfrog step, then `accept`.
#pragma once

#include "kernels/samplers/leapfrog.hpp"

namespace shoal::kernel {

SHOAL_INLINE void hmc_start(const ChainArguments& arguments, const Item& item) {
  start_trajectory({arguments, item}, !no_lanes(), 0.2);
}

SHOAL_INLINE void hmc_drift(const ChainArguments& arguments, const Item& item) {
  const Chain chain{arguments, item};
  begin_leapfrog(chain, chain.is_valid(chain.proposal));
}

SHOAL_INLINE void hmc_kick(const ChainArguments& arguments, const Item& item) {
  const Chain chain{arguments, item};
  const Mask running = chain.proposal[chain.layout.status()] != code(skipped);
  const Real fall = end_leapfrog(chain, running);
  chain.scratch.set(scratch_acceptance, select(running, exp(smaller(fall, splat(0))), splat(0)));
}

SHOAL_INLINE void hmc_accept(const ChainArguments& arguments, const Item& item) {
  const Chain chain{arguments, item};
  const Real acceptance = chain.scratch[scratch_acceptance];
  chain.current.copy(chain.proposal, chain.layout.rows(),
                     chain.random(Purpose::acceptance).uniform() < acceptance);
  chain.tallies.add(tally_moves, splat(1));
  chain.tallies.add(tally_acceptance, acceptance);
}

}  // namespace shoal::kernel
