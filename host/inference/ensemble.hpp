// Runs any number of trajectories in bounded memory, and keeps their statistics.
#pragma once

#include "host/inference/bands.hpp"
#include "host/inference/simulator.hpp"
#include "shoal/results.hpp"

namespace shoal {

struct EnsembleOptions {
  Origin origin;
  Index trajectories = 1;
  bool has_noise = true;  ///< Whether the observations get bands.
  /// With densities, each trajectory's log-likelihoods are kept. With moments, those get spreads instead.
  kernel::Extras extras = kernel::no_extras;
  Progress progress = [](const std::string&, double) {};
};

struct Ensemble {
  OutputLayout layout;
  Index trajectories = 0;
  std::vector<Spread> variables;  ///< Of Model::variables().
  /// At layout.at(row, output); empty where an output was not wanted or lacks an input.
  std::vector<std::optional<Spread>> cells;
  std::map<kernel::Status, Index> failures;  ///< Trajectories, by cause.
  /// A row for each trajectory, and a column for each scored value of each observation in turn.
  Matrix log_likelihood;

  Index failed() const;
};

Ensemble run_ensemble(Simulator& simulator, const EnsembleOptions& options);

/// The name of each output that has a band, or nothing for a flow's running integral.
std::vector<std::string> band_names(const Model& model);

/// `count` of the rows of `draws`, or all of them, with neighbours far apart. Bands want them in such an
/// order.
std::vector<Index> interleaved(Index draws, Index count);

}  // namespace shoal
