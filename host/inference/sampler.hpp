// The whole sampler: warm up, sample until the verdict passes or the budget is spent, and check the solver.
#pragma once

#include "host/inference/chains.hpp"
#include "host/inference/draws.hpp"
#include "host/inference/pointwise.hpp"

namespace shoal {

/// A network's moves are long, and every chain must make many in warm-up, so it has fewer.
inline Index usual_chains(const Model& model) { return model.networks.empty() ? 256 : 64; }

struct SamplerOptions {
  kernel::Word seed = 1;
  Index chains = 256;
  double ess = 4000;
  std::optional<Index> draws;
  NamedValues init;
  Progress progress = [](const std::string&, double) {};
  double most_draws = HUGE_VAL;          ///< That a run may extend itself to.
  const Pointwise* pointwise = nullptr;  ///< Judged in place of the networks' weights.
  Checkpoint* checkpoint = nullptr;
};

struct Cost {
  double gradients = 0;
  double values = 0;  ///< Evaluations without a gradient.
  double seconds = 0;

  void operator+=(const Cost& other) {
    *this = {gradients + other.gradients, values + other.values, seconds + other.seconds};
  }
};

struct Posterior : Draws {
  DrawStore positions;
  DrawStore pointwise;
  DrawStore records;  ///< The columns of kernel::DrawRow before the position.

  std::vector<std::string> problems;
  std::vector<std::string> notes;
  std::vector<Mode> modes;
  std::optional<Estimate> log_evidence;
  Tallies tallies;
  Tuning tuning;
  Index thinning = 1;
  bool has_tempered = false;
  Cost sampling;  ///< Of the draws that were kept.
};

/// May leave the target's solver settings tighter than it found them.
Posterior sample_posterior(Target& target, const SamplerKernels& kernels, const SamplerOptions& options);

}  // namespace shoal
