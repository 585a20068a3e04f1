#include "apps/printing.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace shoal::app {
namespace {

using Row = std::vector<std::string>;

std::string figure(double value, int digits = 4) {
  return std::isnan(value) ? "-" : fmt::format("{:.{}g}", value, digits);
}
std::string fixed(double value, int places) {
  return std::isnan(value) ? "-" : fmt::format("{:.{}f}", value, places);
}

void print_table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows)
    for (std::size_t k = 0; k < row.size(); ++k) widths[k] = std::max(widths[k], row[k].size());
  for (const Row& row : rows) {
    fmt::print("{:<{}}", row[0], widths[0]);
    for (std::size_t k = 1; k < row.size(); ++k) fmt::print("  {:>{}}", row[k], widths[k]);
    fmt::print("\n");
  }
}

void print_summary(const std::vector<VariableSummary>& summary) {
  std::vector<Row> rows{
      {"variable", "mean", "sd", "mcse", "q5", "q50", "q95", "ess_bulk", "ess_tail", "rhat"}};
  for (const VariableSummary& s : summary) {
    // Enough digits to show the spread, however small it is beside the mean.
    const double extra = std::ceil(std::log10(std::abs(s.q50) / s.sd));
    const int digits = std::isfinite(extra) ? static_cast<int>(std::clamp(extra + 2, 4.0, 15.0)) : 4;
    rows.push_back({s.variable, figure(s.mean, digits), figure(s.sd, 3), figure(s.mcse_mean, 2),
                    figure(s.q5, digits), figure(s.q50, digits), figure(s.q95, digits), fixed(s.ess_bulk, 0),
                    fixed(s.ess_tail, 0), fixed(s.rhat, 3)});
  }
  print_table(rows);
}

void print_modes(const std::vector<Mode>& modes) {
  fmt::print("\nThe posterior has {} modes, so the means above lie between them:\n", modes.size());
  std::vector<Row> rows{{"weight"}};
  for (const auto& [name, value] : modes.front().location) rows.push_back({name});
  for (const Mode& mode : modes) {
    rows[0].push_back(fixed(mode.weight, 3));
    for (std::size_t k = 0; k < mode.location.size() && k + 1 < rows.size(); ++k)
      rows[k + 1].push_back(figure(mode.location[k].second));
  }
  print_table(rows);
}

}  // namespace

void print(const Description& description) {
  fmt::print("Parameters: {}\n", description.parameters.size());
  for (const auto& parameter : description.parameters)
    fmt::print("  {} ~ {}\n", parameter.name, parameter.prior);
  fmt::print("States: {}\n",
             description.states.empty() ? "none" : fmt::to_string(fmt::join(description.states, ", ")));
  if (!description.reports.empty()) fmt::print("Reports: {}\n", fmt::join(description.reports, ", "));
  if (description.start_time) fmt::print("Start time: {}\n", *description.start_time);
  if (description.rows)
    fmt::print("Rows: {}{}\n", *description.rows,
               description.states.empty() ? "" : ", in 1 series, with no doses");
  fmt::print("Observations:\n");
  for (const auto& observation : description.observations)
    fmt::print("  {} ~ {}{}\n", observation.name, observation.distribution,
               description.rows
                   ? fmt::format(": {} observed, {} missing", observation.count, observation.missing)
                   : "");
  for (const std::string& note : description.notes) fmt::print("{}\n", note);
  if (const auto& evaluation = description.evaluation) {
    fmt::print("Log-likelihood: {}\nLog prior: {}\nGradient of the log-likelihood:\n",
               figure(evaluation->log_likelihood, 10), figure(evaluation->log_prior, 10));
    for (const auto& [name, slope] : evaluation->gradient) fmt::print("  {}: {}\n", name, figure(slope, 7));
  } else if (!description.unset.empty() && description.unset.size() < description.parameters.size()) {
    fmt::print("To evaluate the density, also set: {}\n", fmt::join(description.unset, ", "));
  }
}

void print(const Run& run) {
  print_summary(run.summary);
  if (run.modes.size() > 1) print_modes(run.modes);
  fmt::print("\n{} chain{} of {} draw{} by {}, seed {}, in {:.2f} s on {} ({}).\n", run.chains,
             run.chains == 1 ? "" : "s", run.draws, run.draws == 1 ? "" : "s", run.method, run.seed,
             run.seconds, run.device, run.device_note);
  if (run.log_evidence)
    fmt::print("Log evidence: {:.2f} (se {:.2g})\n", run.log_evidence->value,
               run.log_evidence->standard_error);
  if (run.loo) {
    const auto unreliable = std::ranges::count_if(run.loo->pareto_k, [](double k) { return k > 0.7; });
    fmt::print("Leave-one-out elpd: {:.2f} (se {:.2g}){}\n", run.loo->elpd.value,
               run.loo->elpd.standard_error,
               unreliable > 0 ? fmt::format("; unreliable for {} of {} values, whose Pareto k is over 0.7",
                                            unreliable, run.loo->pareto_k.size())
                              : "");
  }
  for (const std::string& note : run.notes) fmt::print("{}\n", note);
  fmt::print("{}\n", run.converged() ? "Converged: all diagnostics passed."
                                     : "NOT CONVERGED: do not use these results.");
  for (const std::string& problem : run.problems) fmt::print("- {}\n", problem);
}

void print(const std::vector<Comparison>& comparison) {
  std::vector<Row> rows{{"run", "log_evidence", "se", "probability", "elpd_loo", "se"}};
  for (const Comparison& row : comparison)
    rows.push_back({row.run, fixed(row.log_evidence.value, 2), figure(row.log_evidence.standard_error, 2),
                    figure(row.probability, 3), fixed(row.elpd_loo.value, 2),
                    figure(row.elpd_loo.standard_error, 2)});
  print_table(rows);
  for (const Comparison& row : comparison) {
    if (std::isnan(row.log_evidence.value))
      fmt::print("{} has no evidence, as with a flat prior, so there are no probabilities.\n", row.run);
    if (!row.problems.empty()) fmt::print("NOT CONVERGED: do not use the figures of {}.\n", row.run);
  }
}

void print(const std::vector<Device>& devices) {
  for (const Device& device : devices)
    fmt::print("{:<8}{}{}\n", device.name, device.usable ? "" : "not available: ", device.description);
}

}  // namespace shoal::app
