// Results as text for a terminal.
#include <fmt/color.h>
#include <fmt/ostream.h>

#include <algorithm>
#include <map>
#include <span>
#include <sstream>
#include <utility>

#include "shoal/shoal.hpp"

namespace shoal {
namespace {

using Row = std::vector<std::string>;

std::string figure(double value, int digits = 4) {
  return std::isnan(value) ? "-" : fmt::format("{:.{}g}", value, digits);
}
std::string fixed(double value, int places) {
  return std::isnan(value) ? "-" : fmt::format("{:.{}f}", value, places);
}

void print_table(std::ostream& out, const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows)
    for (std::size_t k = 0; k < row.size(); ++k) widths[k] = std::max(widths[k], row[k].size());
  for (const Row& row : rows) {
    fmt::print(out, "{:<{}}", row[0], widths[0]);
    for (std::size_t k = 1; k < row.size(); ++k) fmt::print(out, "  {:>{}}", row[k], widths[k]);
    fmt::print(out, "\n");
  }
}

/// A long table of results is cut short, since the folder has it all.
template <class Result>
void print_results(std::ostream& out, std::vector<Row> rows, const std::vector<Result>& results,
                   const SeriesLabels& groups) {
  constexpr std::size_t most = 60;
  if (results.size() > most) rows.resize(1 + most * 2 / 3);
  rows[0].insert(rows[0].begin(), groups.columns.begin(), groups.columns.end());
  for (std::size_t k = 1; k < rows.size(); ++k)
    if constexpr (requires { results[0].group; }) {
      const Row& labels = groups.values[results[k - 1].group];
      rows[k].insert(rows[k].begin(), labels.begin(), labels.end());
    }
  print_table(out, rows);
  if (results.size() > most)
    fmt::print(out, "These are the first {} of the {} rows of summary.csv.\n", rows.size() - 1,
               results.size());
}

void print_tests(std::ostream& out, const std::vector<RankTest>& tests) {
  std::vector<Row> rows{{"variable", "bias", "width", "p_value"}};
  for (const RankTest& test : tests)
    rows.push_back({test.variable, fixed(test.bias, 2), fixed(test.width, 2), figure(test.p_value, 2)});
  print_results(out, rows, tests, {});
}

/// Enough digits to show the spread, however small it is beside the value.
int digits_for(double value, double spread, double least = 4) {
  const double extra = std::ceil(std::log10(std::abs(value) / spread));
  return static_cast<int>(std::isfinite(extra) ? std::clamp(extra + 2, least, 15.0) : least);
}

template <class Result>
std::vector<Result> without_weights(std::vector<Result> results, const Run& run) {
  std::erase_if(results, [&](const Result& result) { return run.is_weight(result.variable); });
  return results;
}

void print_summary(std::ostream& out, const Run& run, const std::vector<VariableSummary>& summary) {
  std::vector<Row> rows{
      {"variable", "mean", "sd", "mcse", "q5", "q50", "q95", "ess_bulk", "ess_tail", "rhat"}};
  for (const VariableSummary& s : summary) {
    const int digits = digits_for(s.q50, s.sd);
    rows.push_back({s.variable, figure(s.mean, digits), figure(s.sd, 3), figure(s.mcse_mean, 2),
                    figure(s.q5, digits), figure(s.q50, digits), figure(s.q95, digits), fixed(s.ess_bulk, 0),
                    fixed(s.ess_tail, 0), fixed(s.rhat, 3)});
  }
  // The Monte Carlo figures say nothing about draws that are independent by construction.
  for (Row& row : rows) {
    if (run.command == Command::sample) break;
    row.resize(7);
    row.erase(row.begin() + 3);
  }
  print_results(out, rows, summary, run.groups);
}

void print_estimates(std::ostream& out, const std::vector<PointEstimate>& estimates,
                     const SeriesLabels& groups) {
  std::vector<Row> rows{{"variable", "estimate", "std_error"}};
  for (const PointEstimate& e : estimates)
    rows.push_back(
        {e.variable, figure(e.estimate, digits_for(e.estimate, e.std_error, 7)), figure(e.std_error)});
  print_results(out, rows, estimates, groups);
}

/// A few evenly spread points of each band.
void print_bands(std::ostream& out, const std::vector<Curve>& bands, const SeriesLabels& series) {
  const bool has_time = !std::isnan(bands.front().points.front().time);
  const std::size_t most = bands.size() <= 4 ? 6 : 3;
  std::vector<Row> rows{{"variable", has_time ? "time" : "row", "mean", "sd", "q5", "q50", "q95"}};
  rows[0].insert(rows[0].begin() + 1, series.columns.begin(), series.columns.end());
  std::size_t all = 0;
  for (const Curve& curve : bands) {
    all += curve.points.size();
    const std::size_t shown = std::min(most, curve.points.size());
    for (std::size_t k = 0; k < shown && rows.size() <= 60; ++k) {
      const Curve::Point& p =
          curve.points[k * (curve.points.size() - 1) / std::max<std::size_t>(1, shown - 1)];
      const int digits = digits_for(p.q50, p.sd, p.sd == 0 ? 7 : 4);
      rows.push_back({curve.variable, figure(has_time ? p.time : p.row, 10), figure(p.mean, digits),
                      figure(p.sd, 3), figure(p.q5, digits), figure(p.q50, digits), figure(p.q95, digits)});
      rows.back().insert(rows.back().begin() + 1, series.values[p.series].begin(),
                         series.values[p.series].end());
    }
  }
  print_table(out, rows);
  if (all >= rows.size())
    fmt::print(out, "These are {} of the {} rows of bands.csv.\n", rows.size() - 1, all);
}

void print_predictions(std::ostream& out, const std::vector<Prediction>& predictions) {
  std::vector<Row> rows{{"observation", "parameter_variance", "noise_variance", "observed", "90% coverage",
                         "squared_error", "excess_error"}};
  for (const Prediction& p : predictions)
    rows.push_back({p.variable, figure(p.parameter_variance, 3), figure(p.noise_variance, 3),
                    std::to_string(p.observed), fixed(p.coverage, 2), figure(p.mean_squared_error, 3),
                    figure(p.excess_error, 3)});
  if (std::ranges::all_of(predictions, [](const Prediction& p) { return p.observed == 0; }))
    for (Row& row : rows) row.resize(3);
  print_table(out, rows);
}

void print_modes(std::ostream& out, const Run& run) {
  const bool are_optima = run.command == Command::optimize;
  const std::size_t shown = are_optima ? std::min<std::size_t>(run.modes.size(), 6) : run.modes.size();
  if (are_optima) {
    fmt::print(out, "There are {} distinct optima{}:\n", run.modes.size(),
               shown < run.modes.size() ? ", of which these are the best" : "");
  } else {
    fmt::print(out, "The posterior has {} modes, so the means above lie between them:\n", shown);
  }
  std::vector<Row> rows =
      are_optima ? std::vector<Row>{{"objective"}, {"starts"}} : std::vector<Row>{{"weight"}};
  const std::size_t first = rows.size();
  for (const auto& [name, value] : run.modes.front().location) rows.push_back({name});
  for (const Mode& mode : std::span(run.modes).first(shown)) {
    rows[0].push_back(are_optima ? figure(mode.objective, 7) : fixed(mode.weight, 3));
    if (are_optima) rows[1].push_back(std::to_string(mode.starts));
    for (std::size_t k = 0; k < mode.location.size() && first + k < rows.size(); ++k)
      rows[first + k].push_back(figure(mode.location[k].second));
  }
  print_table(out, rows);
}

std::string count_of(std::int64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string work_done(const Run& run) {
  if (run.replicates > 0) return fmt::format("{} replicates by {}", run.replicates, run.method);
  if (!run.groups.columns.empty())
    return fmt::format("A fit for each {} by {}", fmt::join(run.groups.columns, " and "), run.method);
  if (run.command == Command::sample)
    return fmt::format("{} of {} by {}", count_of(run.chains, "chain", "chains"),
                       count_of(run.draws, "draw", "draws"), run.method);
  if (run.command == Command::variational)
    return fmt::format("{} draws by {} ADVI", run.chains * run.draws, run.method);
  if (run.command == Command::optimize)
    return fmt::format(
        "{} of {} reached the best {} estimate", run.modes.empty() ? 0 : run.modes.front().starts,
        count_of(run.starts, "start", "starts"), run.method == "map" ? "MAP" : "maximum-likelihood");
  return fmt::format("{}, {} failed", count_of(run.trajectories, "trajectory", "trajectories"),
                     run.failed_trajectories);
}

std::string_view verdict_line(const Run& run) {
  if (run.trajectories > 0) return run.converged() ? "" : "NOT RELIABLE:";
  if (run.replicates > 0)
    return run.converged() ? "Calibrated: no test failed, at an overall false-alarm rate of 1%."
                           : "NOT CALIBRATED:";
  if (run.converged()) return "Converged: all diagnostics passed.";
  return run.groups.columns.empty() ? "NOT CONVERGED: do not use these results." : "NOT ALL CONVERGED:";
}

}  // namespace

std::string to_text(const Description& description) {
  std::ostringstream out;
  fmt::print(out, "Parameters: {}\n", description.parameters.size());
  // An array's elements share a line.
  std::map<std::pair<std::string, std::string>, int> counts;
  const auto key = [](const Description::Parameter& parameter) {
    return std::pair(parameter.name.substr(0, parameter.name.find('[')), parameter.prior);
  };
  for (const auto& parameter : description.parameters) ++counts[key(parameter)];
  for (const auto& parameter : description.parameters)
    if (const int count = std::exchange(counts[key(parameter)], 0); count > 0)
      fmt::print(out, "  {}{} ~ {}\n", parameter.name,
                 count > 1 ? fmt::format(" and {} more", count - 1) : "", parameter.prior);
  fmt::print(out, "States: {}\n",
             description.states.empty() ? "none" : fmt::to_string(fmt::join(description.states, ", ")));
  if (!description.reports.empty()) fmt::print(out, "Reports: {}\n", fmt::join(description.reports, ", "));
  if (description.start_time) fmt::print(out, "Start time: {}\n", *description.start_time);
  if (description.rows)
    fmt::print(out, "Rows: {}{}\n", *description.rows,
               description.states.empty()
                   ? ""
                   : fmt::format(", in {} series, with {}", description.series,
                                 count_of(static_cast<std::int64_t>(description.doses), "dose", "doses")));
  fmt::print(out, "Observations:\n");
  for (const auto& observation : description.observations)
    fmt::print(out, "  {} ~ {}{}\n", observation.name, observation.distribution,
               description.rows
                   ? fmt::format(": {} observed, {} missing", observation.count, observation.missing)
                   : "");
  for (const std::string& note : description.notes) fmt::print(out, "{}\n", note);
  if (const auto& evaluation = description.evaluation) {
    fmt::print(out, "Log-likelihood: {}\nLog prior: {}\nGradient of the log-likelihood:\n",
               figure(evaluation->log_likelihood, 10), figure(evaluation->log_prior, 10));
    for (const auto& [name, slope] : evaluation->gradient)
      fmt::print(out, "  {}: {}\n", name, figure(slope, 7));
  } else if (!description.unset.empty() && description.unset.size() < description.parameters.size()) {
    fmt::print(out, "To evaluate the density, also set: {}\n", fmt::join(description.unset, ", "));
  }
  return out.str();
}

std::string to_text(const Run& run, bool coloured) {
  std::ostringstream out;
  const auto section = [&](bool applies, const auto& print_it) {
    if (!applies) return;
    print_it();
    fmt::print(out, "\n");
  };
  const bool is_ensemble = run.trajectories > 0;
  const auto summary = without_weights(run.summary, run);
  const auto estimates = without_weights(run.estimates, run);
  section(!summary.empty(), [&] { print_summary(out, run, summary); });
  section(!estimates.empty(), [&] { print_estimates(out, estimates, run.groups); });
  section(!run.rank_tests.empty(), [&] { print_tests(out, without_weights(run.rank_tests, run)); });
  section(summary.size() + estimates.size() < run.summary.size() + run.estimates.size(), [&] {
    fmt::print(out, "The weights of {} are in summary.csv.\n", fmt::join(run.networks, " and "));
  });
  section(run.modes.size() > 1, [&] { print_modes(out, run); });
  section(is_ensemble && !run.bands.empty(), [&] { print_bands(out, run.bands, run.series); });
  section(!run.predictions.empty(), [&] { print_predictions(out, run.predictions); });
  fmt::print(out, "{}, seed {}, in {:.2f} s on {} ({}).\n", work_done(run), run.seed, run.seconds, run.device,
             run.device_note);
  if (run.log_likelihood) fmt::print(out, "Log-likelihood: {}\n", figure(*run.log_likelihood, 10));
  if (run.elbo)
    fmt::print(out, "ELBO: {:.2f} (se {:.2g})\nPareto k: {:.2f}\n", run.elbo->value, run.elbo->standard_error,
               run.pareto_k);
  if (run.log_evidence)
    fmt::print(out, "Log evidence: {:.2f} (se {:.2g})\n", run.log_evidence->value,
               run.log_evidence->standard_error);
  if (run.loo) {
    const auto unreliable = std::ranges::count_if(run.loo->pareto_k, [](double k) { return k > 0.7; });
    fmt::print(out, "Leave-one-out elpd: {:.2f} (se {:.2g}){}\n", run.loo->elpd.value,
               run.loo->elpd.standard_error,
               unreliable > 0 ? fmt::format("; unreliable for {} of {} values, whose Pareto k is over 0.7",
                                            unreliable, run.loo->pareto_k.size())
                              : "");
  }
  for (const std::string& note : run.notes) fmt::print(out, "{}\n", note);
  const auto colour = fg(run.converged() ? fmt::terminal_color::green : fmt::terminal_color::red);
  if (const std::string_view line = verdict_line(run); !line.empty())
    fmt::print(out, "{}\n", fmt::format(coloured ? colour : fmt::text_style(), "{}", line));
  for (const std::string& problem : run.problems) fmt::print(out, "- {}\n", problem);
  return out.str();
}

std::string to_text(const std::vector<Comparison>& comparison) {
  std::ostringstream out;
  std::vector<Row> rows{{"run", "log_evidence", "se", "probability", "elpd_loo", "se"}};
  for (const Comparison& row : comparison)
    rows.push_back({row.run, fixed(row.log_evidence.value, 2), figure(row.log_evidence.standard_error, 2),
                    figure(row.probability, 3), fixed(row.elpd_loo.value, 2),
                    figure(row.elpd_loo.standard_error, 2)});
  print_table(out, rows);
  for (const Comparison& row : comparison) {
    if (std::isnan(row.log_evidence.value))
      fmt::print(out,
                 "{} has no evidence, as with a flat prior, a network or many parameters, so there are no "
                 "probabilities.\n",
                 row.run);
    if (!row.problems.empty()) fmt::print(out, "NOT CONVERGED: do not use the figures of {}.\n", row.run);
  }
  return out.str();
}

std::string to_text(const std::vector<Device>& devices) {
  std::ostringstream out;
  for (const Device& device : devices)
    fmt::print(out, "{:<8}{}{}\n", device.name, device.usable ? "" : "not available: ", device.description);
  return out.str();
}

}  // namespace shoal
