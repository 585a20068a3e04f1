// Whether a set of draws can be trusted, and if not, why and what to try.
#pragma once

#include "host/diagnostics/summary.hpp"
#include "host/inference/chains.hpp"

namespace shoal {

constexpr double rhat_limit = 1.01;
/// A chain that has not crossed the posterior many times says little about what it has missed.
constexpr double least_ess_per_chain = 16;

struct Verdict {
  double ess = HUGE_VAL;  ///< The least bulk or tail ESS.
  double needed_ess = 0;
  double rhat = 1;
  std::string slowest;
  std::string least_mixed;
  bool diverges = false;
  std::vector<std::string> problems;

  bool lacks_ess() const { return !(ess >= needed_ess); }
  bool has_mixed() const { return rhat < rhat_limit; }
};

/// `watched` must vary and reach `needed_ess`; `derived` quantities need only reach it if they vary.
Verdict judge(std::span<const VariableSummary> watched, std::span<const VariableSummary> derived,
              const Tallies& tallies, double needed_ess);

}  // namespace shoal
