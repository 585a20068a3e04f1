// Sequential Monte Carlo from the prior to the posterior, in groups that never exchange chains.
#pragma once

#include "host/inference/chains.hpp"

namespace shoal {

/// The chains begin as draws from the prior, with `tuning.anchors` in place of flat priors. Groups are
/// neither weighted nor dropped: their evidence can be off by hundreds of nats, and their disagreement is
/// what R-hat needs to see.
void temper(Chains& chains, Tuning& tuning, Streams& streams, const Progress& progress,
            Checkpoint& checkpoint);

}  // namespace shoal
