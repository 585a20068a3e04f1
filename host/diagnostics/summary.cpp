// Rank normalisation, folding and tail ESS follow Vehtari et al. (2021); nested R-hat, Margossian et al.
// (2024).
#include "host/diagnostics/summary.hpp"

#include "host/diagnostics/parallel.hpp"
#include "host/diagnostics/statistics.hpp"
#include "kernels/quantiles.hpp"

namespace shoal {
namespace {

using Eigen::VectorXd;
using Values = Eigen::Ref<const VectorXd>;
constexpr Index fewest_batches = 64;

double effective_size(const Values& values, DrawShape shape) {
  const auto size = static_cast<double>(shape.size());
  const double spread = variance(values);
  return spread > 0 ? std::min(spread / variance_of_mean(values, shape), size * std::log10(size)) : NAN;
}

double split_rhat(const Values& values, DrawShape shape) {
  const Index length = shape.size() / shape.groups();
  const Index half = length / 2;
  VectorXd means(2 * shape.groups());
  double within = 0;
  for (Index k = 0; k < means.size() && half > 1; ++k) {
    const auto part = values.segment(k / 2 * length + k % 2 * (length - half), half);
    means[k] = part.mean();
    within += variance(part) / static_cast<double>(means.size());
  }
  return half > 1 ? std::sqrt(1 - 1.0 / static_cast<double>(half) + variance(means) / within) : NAN;
}

double nested_rhat(const Values& values, DrawShape shape) {
  const Index length = shape.size() / shape.groups();
  VectorXd means(shape.groups());
  VectorXd variances(shape.groups());
  for (Index k = 0; k < means.size(); ++k) {
    means[k] = values.segment(k * length, length).mean();
    variances[k] = variance(values.segment(k * length, length));
  }
  return std::sqrt(1 + variance(means) / variances.mean());
}

/// Replaces values by the normal quantiles of their ranks.
class NormalScores {
 public:
  explicit NormalScores(Index count) : by_rank_(count) {
    in_stretches((count + 1) / 2, 16, [&](Index first, Index some) {
      for (Index k = first; k < first + some; ++k) by_rank_[count - 1 - k] = -(by_rank_[k] = score(k, k + 1));
    });
  }

  VectorXd operator()(const Values& values, std::span<const int> order) const {
    VectorXd scores(values.size());
    for (Index first = 0, end = 0; first < values.size(); first = end) {
      while (end < values.size() && values[order[end]] == values[order[first]]) ++end;
      const double shared = (end - first) % 2 == 1 ? by_rank_[(first + end) / 2] : score(first, end);
      for (Index k = first; k < end; ++k) scores[order[k]] = shared;
    }
    return scores;
  }

 private:
  /// Ties share their mean rank.
  double score(Index first, Index end) const {
    return kernel::normal_quantile((0.5 * static_cast<double>(first + end + 1) - 0.375) /
                                   (static_cast<double>(by_rank_.size()) + 0.25));
  }

  VectorXd by_rank_;
};

VariableSummary summarize_one(const Values& x, std::span<const int> order, DrawShape shape,
                              const NormalScores& scores) {
  const auto at = [&](double p) {
    return quantile_of_sorted([&](Index k) { return x[order[k]]; }, x.size(), p);
  };
  VariableSummary summary{.mean = x.mean(),
                          .sd = std::sqrt(variance(x)),
                          .mcse_mean = std::sqrt(variance_of_mean(x, shape)),
                          .q5 = at(0.05),
                          .q50 = at(0.5),
                          .q95 = at(0.95)};
  if (x[order.front()] == x[order.back()])
    return {"", summary.q50, 0, 0, summary.q50, summary.q50, summary.q50};
  const VectorXd bulk = scores(x, order);
  summary.ess_bulk = effective_size(bulk, shape);
  summary.ess_tail = std::fmin(effective_size((x.array() <= summary.q5).cast<double>().matrix(), shape),
                               effective_size((x.array() <= summary.q95).cast<double>().matrix(), shape));
  for (const auto& [p, ess] :
       {std::pair{0.05, summary.ess_tail}, {0.5, summary.ess_bulk}, {0.95, summary.ess_tail}}) {
    // The quantile function's slope, over a window wide enough to be steady, times the error of p.
    constexpr double window = 0.02;
    const double slope = (at(p + window) - at(p - window)) / (2 * window);
    summary.mcse_quantiles = std::fmax(summary.mcse_quantiles, slope * std::sqrt(p * (1 - p) / ess));
  }
  summary.rhat = std::fmax(split_rhat(bulk, shape), nested_rhat(bulk, shape));
  if (!std::isfinite(summary.q50)) return summary;

  // Distances from the median are two sorted runs, so merging them saves a second sort.
  const VectorXd distance = (x.array() - summary.q50).abs();
  const auto middle = std::ranges::partition_point(order, [&](int k) { return x[k] < summary.q50; });
  std::vector<int> folded_order(order.size());
  std::merge(std::make_reverse_iterator(middle), order.rend(), middle, order.end(), folded_order.begin(),
             [&](int a, int b) { return distance[a] < distance[b]; });
  summary.rhat = std::fmax(summary.rhat, split_rhat(scores(distance, folded_order), shape));
  return summary;
}

}  // namespace

Index DrawShape::groups() const {
  for (const Index count : {8, 7, 6, 5, 4})
    if (chains % count == 0) return count;
  Index count = std::min<Index>(chains, 9);
  while (chains % count != 0) ++count;
  return count;
}

Index DrawShape::batches() const { return chains * std::min(draws, (fewest_batches + chains - 1) / chains); }

double variance_of_mean(const Values& values, DrawShape shape) {
  VectorXd means(shape.batches());
  for (Index k = 0; k < means.size(); ++k) {
    const Index first = k * shape.size() / means.size();
    means[k] = values.segment(first, (k + 1) * shape.size() / means.size() - first).mean();
  }
  return variance(means) / static_cast<double>(means.size());
}

std::vector<VariableSummary> summarize(Backend& backend, const Eigen::MatrixXd& values, DrawShape shape) {
  const NormalScores scores(shape.size());
  std::vector<VariableSummary> summaries(values.cols());
  constexpr Index at_once = 64;
  for (Index first = 0; first < values.cols(); first += at_once) {
    const auto some = values.middleCols(first, std::min<Index>(at_once, values.cols() - first));
    const Eigen::MatrixXd sortable = evaluated(some.array().isNaN().select(0, some));
    const std::vector<int> order =
        backend.sort_order({sortable.data(), static_cast<std::size_t>(sortable.size())}, shape.size());
    tbb::parallel_for(Index{0}, Index{some.cols()}, [&](Index k) {
      if (!some.col(k).hasNaN())
        summaries[first + k] = summarize_one(
            some.col(k), std::span(order).subspan(k * shape.size(), shape.size()), shape, scores);
    });
  }
  return summaries;
}

}  // namespace shoal
