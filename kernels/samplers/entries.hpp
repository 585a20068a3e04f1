// The sampler module: compiled once for a device, and used for every model.
#pragma once

#include "kernels/samplers/hmc.hpp"
#include "kernels/samplers/jump.hpp"

namespace shoal::kernel {

SHOAL_INLINE void jump_propose(const ChainArguments& arguments, const Item& item) {
  propose_jump({arguments, item}, !no_lanes());
}

SHOAL_INLINE void jump_decide(const ChainArguments& arguments, const Item& item) {
  decide_jump({arguments, item}, !no_lanes());
}

SHOAL_INLINE void save_draw(const ChainArguments& arguments, const Item& item) {
  Chain{arguments, item}.save(Int{} + arguments.draw, !no_lanes());
}

}  // namespace shoal::kernel

SHOAL_ENTRY(shoal_hmc_start, shoal::kernel::ChainArguments, shoal::kernel::hmc_start)
SHOAL_ENTRY(shoal_hmc_drift, shoal::kernel::ChainArguments, shoal::kernel::hmc_drift)
SHOAL_ENTRY(shoal_hmc_kick, shoal::kernel::ChainArguments, shoal::kernel::hmc_kick)
SHOAL_ENTRY(shoal_hmc_accept, shoal::kernel::ChainArguments, shoal::kernel::hmc_accept)
SHOAL_ENTRY(shoal_jump_propose, shoal::kernel::ChainArguments, shoal::kernel::jump_propose)
SHOAL_ENTRY(shoal_jump_decide, shoal::kernel::ChainArguments, shoal::kernel::jump_decide)
SHOAL_ENTRY(shoal_save_draw, shoal::kernel::ChainArguments, shoal::kernel::save_draw)
