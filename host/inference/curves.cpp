#include "host/inference/curves.hpp"

#include <fmt/format.h>

#include "host/diagnostics/statistics.hpp"
#include "host/inference/failures.hpp"

namespace shoal {
namespace {

/// Of neighbouring errors, each in units of its predictive sd.
double lag_one_correlation(const std::vector<double>& errors) {
  const Index count = std::ssize(errors);
  if (count < 3) return NAN;
  const auto z = Vector::Map(errors.data(), count);
  return z.head(count - 1).dot(z.tail(count - 1)) / z.squaredNorm();
}

Prediction predict_one(const Simulator& simulator, const Ensemble& ensemble, std::size_t k) {
  const Schedule& schedule = simulator.schedule();
  const Observation& observation = simulator.model().observations[k];
  const std::vector<double> observed = schedule.at_rows({observation.observed})[0];
  const std::vector<double> censored = observation.censored ? schedule.at_rows({observation.censored})[0]
                                                            : std::vector<double>(observed.size());
  const auto cell = [&](std::size_t row, Index output) {
    return ensemble.cells[ensemble.layout.at(row, output)].value_or(Spread{});
  };
  Prediction result{observation.name};
  // By series, and then by time or, without time, by what is predicted.
  std::map<std::tuple<std::size_t, double, std::size_t>, double> errors;
  double covered = 0;
  double squares = 0;
  double expected_squares = 0;
  for (const std::size_t row : schedule.rows_in_table_order()) {
    const Spread band = cell(row, ensemble.layout.draw(k));
    if (band.count == 0) continue;
    const Spread means = cell(row, ensemble.layout.mean(k));
    const Spread variances = cell(row, ensemble.layout.variance(k));
    const bool is_scored = schedule.scored[k].mask[row] != 0 && censored[row] == 0;
    const Prediction::Point point{schedule.row_number(row),
                                  schedule.times[row],
                                  is_scored ? observed[row] : NAN,
                                  means.count < band.count ? NAN : means.mean,
                                  means.count < band.count ? NAN : means.sd * means.sd,
                                  variances.count < band.count ? NAN : variances.mean,
                                  schedule.series[row]};
    result.points.push_back(point);
    result.parameter_variance += point.parameter_variance;
    result.noise_variance += point.noise_variance;
    if (!is_scored) continue;
    covered += band.quantiles[0] <= point.observed && point.observed <= band.quantiles[2] ? 1 : 0;
    squares += std::pow(point.observed - point.mean, 2);
    expected_squares += point.parameter_variance + point.noise_variance;
    const double width = band.quantiles[2] - band.quantiles[0];
    errors.emplace(
        std::tuple(point.series, std::isnan(point.time) ? band.quantiles[1] : point.time, errors.size()),
        width > 0 ? (point.observed - band.quantiles[1]) / width : 0);
  }
  result.parameter_variance /= static_cast<double>(result.points.size());
  result.noise_variance /= static_cast<double>(result.points.size());
  result.observed = std::ssize(errors);
  const auto count = static_cast<double>(errors.size());
  result.coverage = covered / count;
  result.mean_squared_error = squares / count;
  result.excess_error = (squares - expected_squares) / count;

  std::vector<double> ordered(errors.size());
  std::ranges::transform(errors, ordered.begin(), [](const auto& entry) { return entry.second; });
  result.error_correlation = lag_one_correlation(ordered);
  return result;
}

}  // namespace

std::vector<Curve> curves_of(const Simulator& simulator, const Ensemble& ensemble) {
  const Schedule& schedule = simulator.schedule();
  const std::vector<std::size_t> rows = schedule.rows_in_table_order();
  const std::vector<std::string> names = band_names(simulator.model());
  std::vector<Curve> curves;
  for (Index output = 0; output < std::ssize(names); ++output) {
    Curve curve{names[output]};
    for (const std::size_t row : rows)
      if (const std::optional<Spread>& cell = ensemble.cells[ensemble.layout.at(row, output)])
        curve.points.push_back({schedule.row_number(row), schedule.times[row], cell->mean, cell->sd,
                                cell->quantiles[0], cell->quantiles[1], cell->quantiles[2],
                                schedule.series[row]});
    if (!curve.points.empty()) curves.push_back(std::move(curve));
  }
  return curves;
}

std::vector<VariableSummary> summary_of(const Model& model, const Ensemble& ensemble) {
  std::vector<VariableSummary> summary;
  for (const Report& variable : model.variables()) {
    const Spread& spread = ensemble.variables[summary.size()];
    summary.push_back({variable.name, spread.mean, spread.sd, spread.sd / std::sqrt(spread.count),
                       spread.quantiles[0], spread.quantiles[1], spread.quantiles[2]});
  }
  return summary;
}

void judge_ensemble(const Simulator& simulator, const Ensemble& ensemble, Run& run) {
  for (const auto& [status, count] : ensemble.failures)
    run.problems.push_back(
        fmt::format("{} of {} trajectories failed, and are left out of the bands from there on: {}.", count,
                    ensemble.trajectories, cause_of(status)));
  const auto solved = static_cast<double>(ensemble.trajectories - ensemble.failed());
  const std::vector<std::string> names = band_names(simulator.model());
  for (Index output = 0; output < std::ssize(names); ++output) {
    double fewest = HUGE_VAL;
    for (std::size_t row = 0; row < simulator.schedule().rows(); ++row)
      if (const std::optional<Spread>& cell = ensemble.cells[ensemble.layout.at(row, output)])
        fewest = std::min(fewest, cell->count);
    const bool is_noisy = output >= ensemble.layout.first_draw;
    if (std::isinf(fewest) && !names[output].empty())
      run.notes.push_back(fmt::format(
          "'{}' has no band: at no row does it apply and have the columns that it needs.", names[output]));
    if (fewest >= solved) continue;
    const std::string text = fmt::format(
        "'{}' is not a finite number in up to {:.0f} of {} trajectories, which are left out of its band.",
        names[output], solved - fewest, ensemble.trajectories);
    if (is_noisy) {
      run.problems.push_back(text + " Is a scale, a mean or a log's argument negative?");
    } else {
      run.notes.push_back(text);
    }
  }
}

std::vector<Prediction> predictions_of(const Simulator& simulator, const Ensemble& ensemble) {
  std::vector<Prediction> predictions;
  for (std::size_t k = 0; k < simulator.model().observations.size(); ++k)
    if (Prediction one = predict_one(simulator, ensemble, k); !one.points.empty())
      predictions.push_back(std::move(one));
  return predictions;
}

std::optional<std::string> sign_of_misfit(const Prediction& prediction) {
  const double root = std::sqrt(prediction.observed);
  if (prediction.coverage < 0.9 - 1.2 / root)
    return fmt::format(
        "The model may be misspecified: only {:.0f}% of the values of '{}' lie in their 90% intervals.",
        100 * prediction.coverage, prediction.variable);
  if (prediction.error_correlation > std::max(0.3, 3 / root))
    return fmt::format(
        "The model may be misspecified: neighbouring errors of '{}' have a correlation of {:.2f}, "
        "where noise would have none.",
        prediction.variable, prediction.error_correlation);
  return std::nullopt;
}

}  // namespace shoal
