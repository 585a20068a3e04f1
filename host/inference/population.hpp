// Warm-up for hierarchical models: from the population's peaks to the posterior, with each effect's
// coordinate centred as far as its data call for.
#pragma once

#include "host/inference/chains.hpp"
#include "host/inference/scouts.hpp"

namespace shoal {

/// Dense for a small model. Otherwise the population has a block, and each group one that is tied to it.
Metric population_metric(const Model& model, const Matrix& offsets, const Matrix& gradients);

/// Leaves the chains of a model with networks at the posterior, by way of the best weights that searches from
/// `prior` find.
void bring_networks_to_posterior(Chains& chains, Tuning& tuning, const Points& prior, Streams& streams,
                                 const Progress& progress, Checkpoint& checkpoint);

/// Leaves the chains at the posterior, and the target's effects centred. `prior` is a start if the scouts
/// found no peak. Gives a problem to report if another mode holds mass too.
std::optional<std::string> bring_to_posterior(Chains& chains, Tuning& tuning, const Scouts& scouts,
                                              const Points& prior, Streams& streams, const Progress& progress,
                                              Checkpoint& checkpoint);

}  // namespace shoal
