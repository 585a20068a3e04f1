#include "host/inference/pointwise.hpp"

#include <oneapi/tbb/parallel_for.h>

#include "host/diagnostics/statistics.hpp"

namespace shoal {
namespace {

constexpr Index most_values = 25'000'000;
constexpr Index values_at_once = 1'000'000;
constexpr Index always_kept = 64;  // observed values, however many draws a GPU makes
constexpr Index fewest_loo_draws = 400;
constexpr Index most_band_draws = 4096;

void fill(Band& band, const Vector& values) {
  if (values.hasNaN()) return;
  band.mean = values.mean();
  band.sd = std::sqrt(variance(values));
  band.q5 = quantile(values, 0.05);
  band.q50 = quantile(values, 0.5);
  band.q95 = quantile(values, 0.95);
}

}  // namespace

std::vector<std::size_t> scored_rows(const Schedule& schedule, std::size_t observation) {
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < schedule.rows(); ++row)
    if (schedule.scored[observation].mask[row] != 0) rows.push_back(row);
  std::ranges::sort(rows, {}, [&](std::size_t row) { return schedule.table_rows[row]; });
  return rows;
}

Pointwise compute_pointwise(Target& target, const Posterior& posterior) {
  const Model& model = target.model();
  const Schedule& schedule = target.schedule();
  const auto output = [&](std::size_t row, std::size_t k) {
    return static_cast<Index>(row * target.outputs_per_row() + k);
  };
  std::vector<Index> likelihood_columns;
  for (std::size_t k = 0; k < model.observations.size(); ++k)
    for (const std::size_t row : scored_rows(schedule, k)) likelihood_columns.push_back(output(row, k));

  std::vector<std::string> names;
  for (const State& state : model.states) names.push_back(state.name);
  for (const Report& report : model.reports)
    if (report.varies()) names.push_back(report.name);
  Pointwise result;
  std::vector<Index> band_columns;
  for (std::size_t k = 0; k < names.size(); ++k) {
    for (std::size_t row = 0; row < schedule.rows(); ++row) {
      result.bands.push_back({names[k], row});
      band_columns.push_back(output(row, model.observations.size() + k));
    }
  }

  const Index per_draw = output(schedule.rows(), 0);
  const Index affordable =
      std::ssize(likelihood_columns) <= always_kept ? posterior.shape.size() : most_values / per_draw;
  if (affordable < std::min(fewest_loo_draws, posterior.shape.size())) likelihood_columns.clear();
  if (likelihood_columns.empty() && band_columns.empty()) return result;
  const std::vector<Index> draws = spread_indices(posterior.shape.size(), std::max<Index>(64, affordable));
  const Index count = std::ssize(draws);
  const Index band_stride = round_up(count, most_band_draws) / most_band_draws;
  const Index piece = round_up(std::max<Index>(1, values_at_once / per_draw), 8 * band_stride);
  result.log_likelihood.resize(count, std::ssize(likelihood_columns));
  Matrix band_values(round_up(count, band_stride) / band_stride, std::ssize(band_columns));
  for (Index first = 0; first < count; first += piece) {
    const std::vector<Index> some(draws.begin() + first, draws.begin() + std::min(first + piece, count));
    const Matrix outputs = target.outputs(posterior.positions()(some, Eigen::all));
    result.log_likelihood.middleRows(first, outputs.rows()) = outputs(Eigen::all, likelihood_columns);
    const Matrix thinned = outputs(Eigen::seq(0, Eigen::last, band_stride), band_columns);
    band_values.middleRows(first / band_stride, thinned.rows()) = thinned;
  }
  tbb::parallel_for(Index{0}, Index{band_values.cols()},
                    [&](Index k) { fill(result.bands[k], band_values.col(k)); });
  return result;
}

}  // namespace shoal
