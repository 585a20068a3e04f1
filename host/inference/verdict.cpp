#include "host/inference/verdict.hpp"

#include <fmt/format.h>

#include "host/inference/failures.hpp"

namespace shoal {
namespace {

/// Good runs of thousands of moves often have a few divergences, so "any" would be a false alarm.
constexpr double most_divergent_share = 0.01;
constexpr double most_failed_share = 0.005;

void note_worst(const VariableSummary& summary, bool must_vary, Verdict& verdict) {
  const double ess = std::fmin(summary.ess_bulk, summary.ess_tail);
  if (ess < verdict.ess || (must_vary && std::isnan(ess))) {
    verdict.ess = std::isnan(ess) ? 0 : ess;
    verdict.slowest = summary.variable;
  }
  if (summary.rhat > verdict.rhat) {
    verdict.rhat = summary.rhat;
    verdict.least_mixed = summary.variable;
  }
}

void add_failures(const Tallies& tallies, std::vector<std::string>& problems) {
  for (const kernel::Status status : {kernel::too_many_steps, kernel::step_underflow, kernel::chatter,
                                      kernel::no_steady_state, kernel::undefined_density})
    if (const kernel::TallyRow row = tally_of(status); tallies.per_move(row) > most_failed_share)
      problems.push_back(
          fmt::format("Part of the posterior may be cut off: {:.1f}% of moves failed because {}.",
                      100 * tallies.per_move(row), cause_of(status)));
}

}  // namespace

Verdict judge(std::span<const VariableSummary> watched, std::span<const VariableSummary> derived,
              const Tallies& tallies, double needed_ess) {
  Verdict verdict{.needed_ess = needed_ess,
                  .diverges = tallies.per_move(kernel::tally_divergences) > most_divergent_share};
  for (const VariableSummary& summary : watched) note_worst(summary, true, verdict);
  for (const VariableSummary& summary : derived) note_worst(summary, false, verdict);
  if (!verdict.has_mixed())
    verdict.problems.push_back(
        fmt::format("The chains disagree: R-hat is {:.3f} for {}, and should be under {}. If the run was not "
                    "cut short, look for a parameter "
                    "that neither the data nor its prior pins down.",
                    verdict.rhat, verdict.least_mixed, rhat_limit));
  if (verdict.lacks_ess())
    verdict.problems.push_back(
        fmt::format("Too few effective draws: {:.0f} for {}, and {:.0f} are needed. Allow more draws, or try "
                    "tighter priors or another parameterisation.",
                    verdict.ess, verdict.slowest, needed_ess));
  if (verdict.diverges)
    verdict.problems.push_back(
        fmt::format("{:.1f}% of moves diverged, so a narrow part of the posterior may be missed. Where a "
                    "scale is a parameter, write x = mean + "
                    "scale * z with z ~ normal(0, 1).",
                    100 * tallies.per_move(kernel::tally_divergences)));
  add_failures(tallies, verdict.problems);
  return verdict;
}

}  // namespace shoal
