// One fit of a model that is bound to its data, short of saving it.
#pragma once

#include "host/api/setup.hpp"

namespace shoal {

/// The two modules of a model that every fit needs: one for its density, and one for its bands. Each method
/// fills in the work's run.
class Fit {
 public:
  Fit(Work& of, const SampleOptions& options);
  Fit(Work& of, const OptimizeOptions& options);
  Fit(Work& of, const VariationalOptions& options);

  /// Adds the bands, and gives what `Work::add_bands` does.
  Matrix add_bands();
  /// Of the data and the bands, which must have been added.
  Pictures picture(std::size_t most, const std::string& group = "");
  Run save();

  Work& work;
  Backend& backend;
  Target target;
  Posterior posterior;  ///< Only its Draws, unless it was sampled.

 private:
  Fit(Work& of, double chains, Coordinates coordinates);
  void await(std::initializer_list<const Module*> others = {});
  void conclude();

  Stopwatch fitting_;
  Simulator simulator_;
  Matrix optimum_;
};

}  // namespace shoal
