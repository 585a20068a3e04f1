#include "host/inference/propriety.hpp"

#include <fmt/format.h>

#include "host/diagnostics/statistics.hpp"
#include "host/inference/starts.hpp"

namespace shoal {
namespace {

/// Moves coordinate i of a draw far out each way. Mass there is about the density times the distance.
bool has_heavy_far_tail(Target& target, const Vector& draw, Index i, double sd) {
  const Parameter& parameter = target.model().parameters[i];
  const Vector distances =
      parameter.is_bounded() ? Vector{{0, 10, 30, 100, 300}} : sd * Vector{{0, 1e4, 1e10, 1e40, 1e120}};
  Matrix far = draw.transpose().replicate(2 * distances.size(), 1);
  far.col(i) += (Vector(far.rows()) << distances, -distances).finished();
  const Points points = target.evaluate(far, Derivatives::none);
  for (Index k = 1; k < points.size(); ++k) {
    const double distance = distances[k % distances.size()];
    if (distance > 10 * sd && points.log_density(k) + std::log(distance / sd) > points.log_density(0))
      return true;
  }
  return false;
}

}  // namespace

std::optional<std::string> improper_posterior(Target& target, const Matrix& positions, const Metric& metric,
                                              bool has_failed) {
  const Vector is_flat = default_anchors(target.model()).precision;
  const Vector scales = metric.conditional_scales();
  std::vector<std::string> suspects;
  for (Index i = 0; i < positions.cols(); ++i) {
    const std::string& name = target.model().parameters[i].name.text;
    // Chains that wander without bound end where rounding alone holds them.
    if (scales[i] < 1e-14 * positions.col(i).cwiseAbs().mean())
      return fmt::format(
          "The posterior of '{}' is as thin as the rounding of its value. It is improper, or the model needs "
          "other units or "
          "a shifted origin. Give flat priors proper ones.",
          name);
    if (is_flat[i] == 0) continue;
    suspects.push_back(name);
    if (has_heavy_far_tail(target, positions.row(0), i, std::sqrt(variance(positions.col(i)))))
      return fmt::format(
          "The posterior is improper: the data do not rule out extreme values of '{}', and its prior is "
          "flat. Give it a proper prior.",
          name);
  }
  if (!has_failed || suspects.empty()) return std::nullopt;
  return fmt::format("The posterior may be improper. Try proper priors in place of flat() for {}.",
                     fmt::join(suspects, ", "));
}

}  // namespace shoal
