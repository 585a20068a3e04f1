#include "host/inference/climb.hpp"

#include "host/inference/bfgs.hpp"
#include "host/inference/streams.hpp"

namespace shoal {
namespace {

constexpr double final_tolerance = 1e-6;
constexpr double stage_tolerance = 0.03;

/// The shortest first span still holds two observations for each parameter.
Vector first_horizons(const Target& target, Index dimension, Index count) {
  const Schedule& schedule = target.schedule();
  Vector horizons = Vector::Ones(count);
  if (target.model().states.empty()) return horizons;
  Vector shares(schedule.rows());
  std::size_t row = 0;
  for (const Schedule::Segment& segment : schedule.segments)
    for (const double last = schedule.elapsed[segment.end_row - 1]; row < segment.end_row; ++row)
      shares[static_cast<Index>(row)] = last > 0 ? schedule.elapsed[row] / last : 1;
  std::ranges::sort(shares);
  // A network's weights are held by their prior.
  const Index needed = target.model().networks.empty() ? 2 * dimension : 10;
  const double shortest = shares[std::min<Index>(
      needed * shares.size() / static_cast<Index>(schedule.observations()), shares.size() - 1)];
  for (Index k = 1; k < count; k += 2)
    horizons[k] = std::max(shortest, std::ldexp(1.0, -2 - static_cast<int>(k / 2 % 6)));
  return horizons;
}

}  // namespace

std::vector<Summit> climb(const Landscape& landscape, const Matrix& starts, const Vector& scales,
                          bool grow_span, const Progress& progress, std::optional<int> evaluations) {
  const auto begin_run = [&](const Vector& from, double horizon) {
    const int budget = evaluations.value_or(200 + 20 * static_cast<int>(from.size()));
    return horizon < 1 ? Bfgs(from, scales, stage_tolerance, budget / 3)
                       : Bfgs(from, scales, final_tolerance, budget);
  };
  const Index count = starts.rows();
  Vector horizons =
      grow_span ? first_horizons(landscape.target(), starts.cols(), count) : Vector::Ones(count);
  std::vector<Bfgs> runs;
  std::vector<Index> active = spread_indices(count, count);
  runs.reserve(active.size());
  for (const Index k : active) runs.push_back(begin_run(starts.row(k), horizons[k]));

  // A trial that takes many times the steps of the run's best point counts as a step too far, and runs of
  // like cost share a vector, so that a costly corner does not hold up the rest.
  Vector steps = Vector::Constant(count, HUGE_VAL);
  std::vector<int> exhaustions(count);
  double best = -HUGE_VAL;
  while (!active.empty()) {
    if (progress) progress("searching", 1 - static_cast<double>(active.size()) / static_cast<double>(count));
    std::ranges::stable_sort(active, {}, [&](Index k) { return steps[k]; });
    Matrix trials(std::ssize(active), starts.cols());
    for (Index n = 0; n < trials.rows(); ++n) trials.row(n) = runs[active[n]].trial();
    const Heights heights = landscape.evaluate(
        trials,
        (Matrix(trials.rows(), kernel::limit_rows) << horizons(active), 50 + 3 * steps(active).array())
            .finished());
    for (Index n = 0; n < trials.rows(); ++n) {
      const Index k = active[n];
      runs[k].report(heights.values[n], heights.gradients.row(n));
      if (runs[k].value() == heights.values[n]) steps[k] = heights.steps[n];
      if (heights.steps[n] >= landscape.target().solver.step_budget) ++exhaustions[k];
      if (horizons[k] == 1) best = std::max(best, runs[k].value());
      if (!runs[k].is_done() || horizons[k] == 1) continue;
      steps[k] = HUGE_VAL;
      horizons[k] = horizons[k] > 0.4 ? 1 : 2 * horizons[k];
      runs[k] = begin_run(runs[k].position(), horizons[k]);
    }
    // A run that keeps meeting the solver's budget, far below the best, is called back.
    std::erase_if(active, [&](Index k) {
      return runs[k].is_done() || (exhaustions[k] >= 3 && runs[k].value() < best - 50);
    });
  }

  std::vector<Summit> summits;
  for (Index k = 0; k < count; ++k)
    summits.push_back({k, runs[k].position(), horizons[k] == 1 ? runs[k].value() : -HUGE_VAL, steps[k],
                       runs[k].covariance(), runs[k].has_converged()});
  std::ranges::stable_sort(summits, std::greater{}, &Summit::value);

  // Runs that were heading for a stiff region have stopped at its edge.
  const Matrix ends = landscape.fold(
      Matrix::NullaryExpr(count, starts.cols(), [&](Index k, Index i) { return summits[k].place[i]; }));
  const Vector costs = Vector::NullaryExpr(count, [&](Index k) { return summits[k].steps; });
  Target& target = landscape.target();
  if (!target.is_stiff() && (target.notice_stiffness(ends.topRows(1), costs.head(1), 0) ||
                             target.notice_stiffness(ends, costs, 0.1)))
    return climb(landscape, starts, scales, grow_span, progress, evaluations);
  return summits;
}

}  // namespace shoal
