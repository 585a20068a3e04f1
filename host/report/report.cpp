#include "host/report/report.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "host/report/html.hpp"
#include "host/report/plot.hpp"

namespace shoal {
namespace {

using Cells = std::vector<std::vector<std::string>>;
using html::number;

constexpr std::size_t most_table_rows = 30;
constexpr std::size_t most_group_plots = 12;

std::string verdict(bool is_good, std::string_view heading, const std::string& body) {
  return fmt::format("<section id=verdict class={}><h2>{}</h2>{}</section>\n", is_good ? "good" : "bad",
                     heading, body);
}

std::string verdict(const Run& run) {
  const bool is_good = run.converged();
  std::pair<const char*, std::string> words{
      is_good ? "Converged" : "Not converged: do not use these results",
      "Every check of the computation passed. Whether the model suits the data is another matter, which the "
      "pictures below help to judge."};
  if (run.trajectories > 0)
    words = {is_good ? "Done" : "Not reliable",
             fmt::format("All {} trajectories were solved.", run.trajectories)};
  if (run.replicates > 0)
    words = {is_good ? "Calibrated" : "Not calibrated",
             fmt::format("On {} data sets simulated from the model, the posteriors held the true values as "
                         "often as they should.",
                         run.replicates)};
  if (!run.verdicts.empty())
    words = {is_good ? "All groups converged" : "Not all groups converged",
             fmt::format("Each of the {} fits passed every check.", run.verdicts.size())};
  return verdict(is_good, words.first,
                 (is_good ? fmt::format("<p>{}</p>", words.second) : html::list(run.problems)) +
                     (run.notes.empty() ? "" : "<p>Notes:</p>" + html::list(run.notes)));
}

template <class Result>
std::string results_table(const Run& run, const std::vector<Result>& results,
                          std::vector<std::string> heading,
                          const std::function<std::vector<std::string>(const Result&)>& cells) {
  Cells rows{std::move(heading)};
  std::size_t count = 0;
  for (const Result& result : results) {
    if (run.is_weight(result.variable) || ++count > most_table_rows) continue;
    rows.push_back(cells(result));
    if constexpr (requires { result.group; })
      if (!run.groups.columns.empty())
        rows.back()[0] += fmt::format(" ({})", fmt::join(run.groups.values[result.group], ", "));
  }
  return html::section("Summary", "summary.csv has every digit." + html::first_of(most_table_rows, count),
                       html::table(rows));
}

std::string summary_tables(const Run& run) {
  const std::size_t columns = run.command == Command::sample ? 9 : 6;
  const auto first = [&](std::vector<std::string> row) {
    row.resize(columns);
    return row;
  };
  return results_table<VariableSummary>(
             run, run.summary,
             first({"variable", "mean", "sd", "5%", "median", "95%", "bulk ESS", "tail ESS", "R-hat"}),
             [&](const VariableSummary& s) {
               const int digits = s.sd > 0 && std::abs(s.q50) > 300 * s.sd ? 8 : 4;
               return first({s.variable, number(s.mean, digits), number(s.sd, 3), number(s.q5, digits),
                             number(s.q50, digits), number(s.q95, digits), number(std::round(s.ess_bulk), 9),
                             number(std::round(s.ess_tail), 9),
                             std::isfinite(s.rhat) ? fmt::format("{:.3f}", s.rhat) : number(NAN)});
             }) +
         results_table<PointEstimate>(
             run, run.estimates, {"variable", "estimate", "standard error"},
             [](const PointEstimate& e) {
               return std::vector{e.variable, number(e.estimate, 7), number(e.std_error, 3)};
             }) +
         results_table<RankTest>(run, run.rank_tests, {"variable", "bias", "width", "p"},
                                 [](const RankTest& test) {
                                   return std::vector{test.variable, number(test.bias, 2),
                                                      number(test.width, 3), number(test.p_value, 2)};
                                 });
}

std::string modes(const Run& run) {
  if (run.modes.size() < 2) return "";
  const bool are_optima = run.command == Command::optimize;
  Cells rows{{""}, {are_optima ? "objective" : "weight"}};
  for (const auto& [name, value] : run.modes[0].location)
    if (rows.size() < most_table_rows) rows.push_back({name});
  for (std::size_t k = 0; k < std::min<std::size_t>(run.modes.size(), 8); ++k) {
    rows[0].push_back(std::to_string(k + 1));
    rows[1].push_back(are_optima ? number(run.modes[k].objective, 7) : number(run.modes[k].weight, 3));
    for (std::size_t i = 2; i < rows.size(); ++i)
      rows[i].push_back(number(run.modes[k].location[i - 2].second));
  }
  return html::section(
      are_optima ? "Optima" : "Modes",
      (are_optima
           ? "The distinct optima, best first."
           : "The posterior has separate peaks, so a mean may lie between them, where nothing is likely.") +
          html::first_of(8, run.modes.size()),
      html::table(rows));
}

std::string optima_by_start(const Run& run) {
  std::vector<double> shortfalls;
  for (const Mode& mode : run.modes)
    shortfalls.insert(shortfalls.end(), mode.starts, 1 + run.modes[0].objective - mode.objective);
  const Index count = std::ssize(shortfalls);
  Plot plot("1 + the shortfall from the best objective", "starts, best first");
  plot.may_be_logarithmic = true;
  return html::section("Optima by start",
                       fmt::format("A long level run at the left means that the best optimum was found again "
                                   "and again. {} of {} starts ended at a listed optimum.",
                                   count, run.starts),
                       plot.points(Vector::LinSpaced(count, 1, static_cast<double>(count)),
                                   Vector::Map(shortfalls.data(), count), "dots")
                           .svg());
}

/// Means over stretches of steps, without the start, which lies far below.
std::string elbo_trace(const std::vector<double>& trace) {
  const Index window = std::ssize(trace) / 200 + 1;
  const Index count = std::ssize(trace) / window;
  const Vector means = Matrix::Map(trace.data(), window, count).colwise().mean();
  const Vector steps =
      Vector::LinSpaced(count, static_cast<double>(window), static_cast<double>(count * window));
  return html::section(
      "The ELBO", "It should end level, but for noise.",
      html::grid(Plot("All steps", "step").line(steps, means).svg() +
                 Plot("The second half", "step").line(steps.tail(count / 2), means.tail(count / 2)).svg()));
}

std::string groups_overview(const Run& run) {
  struct Interval {
    double middle, low, high;
    bool has_failed;
    std::size_t group;
  };
  std::vector<std::string> names;
  std::map<std::string, std::vector<Interval>> by_name;
  const auto add = [&](const auto& result, double middle, double low, double high) {
    if (run.is_weight(result.variable) || !std::isfinite(middle)) return;
    if (!by_name.contains(result.variable)) names.push_back(result.variable);
    by_name[result.variable].push_back(
        {middle, low, high, !run.verdicts[result.group].problems.empty(), result.group});
  };
  if (run.verdicts.empty()) return "";
  for (const VariableSummary& s : run.summary) add(s, s.q50, s.q5, s.q95);
  for (const PointEstimate& e : run.estimates)
    add(e, e.estimate, e.estimate - 1.645 * e.std_error, e.estimate + 1.645 * e.std_error);
  std::string plots;
  for (std::size_t k = 0; k < std::min(names.size(), most_group_plots); ++k) {
    std::vector<Interval>& all = by_name[names[k]];
    const bool are_many = all.size() > Plot::most_names;
    if (are_many) std::ranges::sort(all, {}, &Interval::middle);
    const Vector x = Vector::LinSpaced(std::ssize(all), 1, static_cast<double>(all.size()));
    Plot plot(names[k], are_many ? fmt::format("{} groups, sorted by this estimate", all.size()) : "");
    plot.names.emplace();
    for (const Interval& one : all)
      plot.names->push_back(fmt::to_string(fmt::join(run.groups.values[one.group], ", ")));
    for (const bool failed : {false, true}) {
      const auto of = [&](double Interval::*member) {
        return Vector(Vector::NullaryExpr(
            x.size(), [&](Index i) { return all[i].has_failed == failed ? all[i].*member : NAN; }));
      };
      plot.spans(x, of(&Interval::low), of(&Interval::high), failed ? "bad" : "")
          .points(x, of(&Interval::middle),
                  failed          ? "dots bad"
                  : x.size() > 60 ? "dust"
                                  : "dots");
    }
    plots += plot.svg();
  }
  Cells failures{{fmt::to_string(fmt::join(run.groups.columns, ", ")), "why it failed"}};
  for (std::size_t k = 0; k < run.verdicts.size() && failures.size() <= 20; ++k)
    if (!run.verdicts[k].problems.empty())
      failures.push_back(
          {fmt::to_string(fmt::join(run.groups.values[k], ", ")), run.verdicts[k].problems[0]});
  return html::section(
      "The groups",
      "Each group's estimate and 90% interval. Those that failed are red, and groups.csv lists them all." +
          html::first_of(most_group_plots, names.size()),
      html::grid(plots) + html::table(failures));
}

std::string facts(const Run& run) {
  Cells rows{{"", ""},
             {"command", fmt::format("{} {}", name_of(run.command), run.method)},
             {"seed", std::to_string(run.seed)},
             {"device", run.device}};
  const auto add = [&](const char* name, const Estimate& estimate) {
    rows.push_back({name, fmt::format("{:.2f} ± {:.2g}", estimate.value, estimate.standard_error)});
  };
  if (run.chains > 0) rows.push_back({"draws", std::to_string(run.chains * run.draws)});
  if (run.log_likelihood) rows.push_back({"log-likelihood", number(*run.log_likelihood, 10)});
  if (run.log_evidence) add("log evidence", *run.log_evidence);
  if (run.loo) add("leave-one-out elpd", run.loo->elpd);
  if (const auto unreliable =
          run.loo ? std::ranges::count_if(run.loo->pareto_k, [](double k) { return k > 0.7; }) : 0;
      unreliable > 0)
    rows.push_back(
        {"", fmt::format("which is unreliable for {} values, whose Pareto k is over 0.7", unreliable)});
  if (run.elbo) add("ELBO", *run.elbo);
  for (const Prediction& p : run.predictions)
    if (p.observed > 0 && rows.size() < most_table_rows)
      rows.push_back({"90% coverage of " + p.variable, number(p.coverage, 2)});
  return html::table(rows);
}

}  // namespace

std::string report_page(const Run& run, const Source& model, const Pictures& pictures) {
  std::size_t shown = 0;
  for (std::size_t at = 0; (at = pictures.fit.find("<figure>", at)) != std::string::npos; ++at) ++shown;
  const std::string bands =
      fmt::format("{} Dots are the data; orange ones are censored, and so only limits.",
                  run.command == Command::optimize
                      ? "The line is the expected value at the best fit."
                      : "The line is the expected value, and the inner band holds it with 90% probability. "
                        "The outer band, or the bars, hold 90% of new values with their noise.");
  const std::string fit =
      html::section(run.command == Command::simulate  ? "Simulated observations"
                    : run.command == Command::predict ? "Predictions"
                                                      : "The data and the fit",
                    bands + html::first_of(shown, pictures.fit_plots), html::grid(pictures.fit));
  return html::page(
      fmt::format("Shoal: {}", std::filesystem::path(model.name).filename().string()),
      verdict(run) + groups_overview(run) + "<div class=large>" + fit + "</div>" + pictures.bands +
          summary_tables(run) + pictures.draws +
          html::section("Residuals",
                        "Where each value lies among its predictions, as a normal score. If the model is "
                        "right, about 19 in 20 lie within 2, with no pattern.",
                        html::grid(pictures.residuals)) +
          modes(run) + optima_by_start(run) + elbo_trace(run.elbo_trace) +
          html::section("The run", "run.json has all the settings.",
                        facts(run) + fmt::format("<pre>{}</pre>", html::escaped(model.text, 20000))));
}

std::string comparison_page(const std::vector<Comparison>& comparison) {
  Cells rows{{"run", "number", "log evidence", "se", "probability", "leave-one-out elpd", "se"}};
  std::vector<std::string> problems;
  Matrix figures(std::ssize(comparison), 4);
  for (const Comparison& row : comparison) {
    figures.row(std::ssize(rows) - 1) << row.log_evidence.value, row.log_evidence.standard_error,
        row.elpd_loo.value, row.elpd_loo.standard_error;
    rows.push_back({row.run, std::to_string(rows.size()), number(row.log_evidence.value, 6),
                    number(row.log_evidence.standard_error, 2), number(row.probability, 3),
                    number(row.elpd_loo.value, 6), number(row.elpd_loo.standard_error, 2)});
    if (!row.problems.empty()) problems.push_back(row.run + " did not converge.");
  }
  const Vector x = Vector::LinSpaced(figures.rows(), 1, static_cast<double>(figures.rows()));
  const auto plot = [&](const char* title, Index k) {
    Plot one(title, "run number");
    one.names.emplace();
    for (std::size_t n = 1; n < rows.size(); ++n) one.names->push_back(rows[n][1]);
    return one.spans(x, figures.col(k) - figures.col(k + 1), figures.col(k) + figures.col(k + 1))
        .points(x, figures.col(k), "dots")
        .svg();
  };
  return html::page(
      "Shoal: a comparison",
      verdict(problems.empty(), problems.empty() ? "All the runs converged" : "Not all the runs converged",
              html::list(problems)) +
          html::section(
              "The models",
              "Higher is better. The evidence depends on how wide the priors are, and leave-one-out "
              "prediction hardly does. Bars are one standard error.",
              html::table(rows) + html::grid(plot("Log evidence", 0) + plot("Leave-one-out elpd", 2))));
}

}  // namespace shoal
