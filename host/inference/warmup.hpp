// Warm-up: finds the modes, brings a population of chains to the posterior, and tunes the sampler.
#pragma once

#include "host/inference/chains.hpp"
#include "host/inference/scouts.hpp"

namespace shoal {

struct WarmupOptions {
  Index chains = 0;  ///< A multiple of the number of tempering groups.
  NamedValues init;
  Progress progress;
  Checkpoint& checkpoint;
};

class Warmup {
 public:
  /// Sends out the scouts and places the chains, by tempering unless the scouts' picture is good enough.
  Warmup(Target& target, const SamplerKernels& kernels, Streams& streams, WarmupOptions options);

  /// Refits and moves in rounds until the population stops drifting, then sets the trajectory's length.
  /// `draws` are positions from an earlier try at sampling, and `caution` counts those that diverged.
  /// With `checks_solver`, returns false, early, if the solver's error is too large.
  bool settle(const Matrix& draws, int caution, bool checks_solver);

  Chains& chains() { return chains_; }
  const Tuning& tuning() const { return tuning_; }
  const Scouts& scouts() const { return scouts_; }
  /// The scouts' peaks, unless they are only those of a population without its groups.
  Mixture peaks() const { return is_hierarchical_ ? Mixture{} : scouts_.mixture(); }
  const std::vector<std::string>& problems() const { return problems_; }
  bool has_tempered() const { return has_tempered_; }

  bool solver_error_matters(const Matrix& positions);

 private:
  void place_chains();
  bool start_from_scouts();
  void start_by_tempering();

  Matrix centres(const Matrix& positions) const;
  /// Gives the steps that it takes to cross the widest direction.
  double refit_metric(const Points& recent);
  void refit_jumps(const Points& recent, const Matrix& draws, double scouts_share);

  Target& target_;
  Streams& streams_;
  WarmupOptions options_;
  bool has_networks_;
  bool is_hierarchical_;  ///< Or it has networks, which are approached in the same way.
  std::vector<std::string> problems_;
  Tuning tuning_;
  Points prior_;
  Scouts scouts_;
  Chains chains_;
  bool has_tempered_ = false;
  bool is_placed_ = false;
  std::shared_ptr<void> kept_;
};

}  // namespace shoal
