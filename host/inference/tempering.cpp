#include "host/inference/tempering.hpp"

#include "host/diagnostics/statistics.hpp"
#include "host/inference/adaptation.hpp"
#include "host/inference/checkpoint.hpp"

namespace shoal {
namespace {

constexpr double kept_share = 0.5;
constexpr int most_stages = 200;
constexpr Index largest_dense_metric = 32;

/// The derivative of the log density by the temperature.
Vector heat(const Points& points, const Anchors& anchors) {
  return points.log_likelihoods() +
         0.5 * (points.positions().rowwise() - anchors.centre.transpose()).cwiseAbs2() * anchors.precision;
}

/// The largest rise in temperature, up to `most`, that leaves the groups an effective share of their chains.
double next_rise(const Vector& heats, double most) {
  const Index size = heats.size() / tempering_groups;
  const auto is_bearable = [&](double rise) {
    double share = 0;
    for (Index group = 0; group < tempering_groups; ++group)
      share += effective_share(rise * heats.segment(group * size, size));
    return share >= kept_share * tempering_groups;
  };
  if (is_bearable(most)) return most;
  double low = -700;
  double high = std::log(most);
  while (high - low > 0.02) (is_bearable(std::exp(0.5 * (low + high))) ? low : high) = 0.5 * (low + high);
  return std::exp(low);
}

Points resample_groups(const Points& points, const Vector& log_weights, Streams& streams) {
  const Index size = points.size() / tempering_groups;
  std::vector<Index> chosen;
  for (Index first = 0; first < points.size(); first += size)
    for (const Index k : streams.resample(normalised_weights(log_weights.segment(first, size)), size))
      chosen.push_back(first + k);
  return points.select(chosen);
}

void refit_metric(const Points& points, bool uses_gradient, Tuning& tuning) {
  const Matrix from_anchors = points.positions().rowwise() - tuning.anchors.centre.transpose();
  const Matrix gradients = tuning.temperature * points.likelihood_gradients() + points.prior_gradients() -
                           (1 - tuning.temperature) * from_anchors * tuning.anchors.precision.asDiagonal();
  const Index dimension = gradients.cols();
  tuning.metric = tuning.metric.refitted(points.positions().rowwise() - points.positions().colwise().mean(),
                                         uses_gradient ? gradients : Matrix(),
                                         dimension <= largest_dense_metric ? dimension : 1);
}

}  // namespace

void temper(Chains& chains, Tuning& tuning, Streams& streams, const Progress& progress,
            Checkpoint& checkpoint) {
  tuning.temperature = 0;
  tuning.leapfrogs = 5;
  int stage = 1;
  for (const auto kept = checkpoint.keep(stage); tuning.temperature < 1; ++stage) {
    checkpoint.reached();
    Points points = chains.points();
    const Vector heats = heat(points, tuning.anchors);
    const double left = 1 - tuning.temperature;
    const double rise = stage < most_stages ? next_rise(heats, left) : left;
    tuning.temperature = rise == left ? 1 : tuning.temperature + rise;
    points = resample_groups(points, rise * heats, streams);
    chains.set_points(points);
    refit_metric(points.select(spread_indices(points.size(), 2048)), chains.uses_gradient(), tuning);
    for (int move = 0; move < 3; ++move) iterate_and_adapt(chains, tuning);
    progress("tempering", 1 / (1 - 0.3 * std::log(tuning.temperature)));
  }
}

}  // namespace shoal
