#include "host/inference/landscape.hpp"

#include <utility>

#include "host/diagnostics/statistics.hpp"
#include "host/inference/streams.hpp"

namespace shoal {
namespace {

struct Folded {
  double position;
  double slope = 1;
  double log_slope_derivative = 0;
};

Folded fold_one(const Walls& walls, double v) {
  if (std::isinf(walls.upper)) return {v};
  const double below = 1 / (1 + std::exp(-v));
  const double above = 1 / (1 + std::exp(v));
  if (std::isinf(walls.lower)) return {walls.upper + std::log(below), above, -below};
  return {std::lerp(walls.lower, walls.upper, below), (walls.upper - walls.lower) * below * above,
          above - below};
}

/// With about an effect for each value, and noise of unknown size, the density has no peak: it rises without
/// limit as the effects pass through the data.
bool could_interpolate(const Target& target) {
  const Model& model = target.model();
  const auto effects = std::ranges::count_if(
      model.parameters, [](const Parameter& parameter) { return static_cast<bool>(parameter.spread); });
  for (std::size_t k = 0; k < model.observations.size(); ++k)
    if (const Law& law = model.observations[k].law;
        !law.family->is_discrete() && law.arguments.back().depends(graph::on_position) &&
        std::cmp_greater(2 * effects, target.schedule().scored[k].count))
      return true;
  return false;
}

}  // namespace

Landscape::Landscape(Target& target, std::optional<Objective> objective)
    : target_(target),
      objective_(objective),
      parameters_(spread_indices(target.dimension(), target.dimension())),
      sources_(parameters_) {}

Landscape Landscape::pooled(Target& target) {
  Landscape landscape(target);
  landscape.parameters_.clear();
  std::map<std::size_t, Index> of_slot;
  const bool holds_arrays = could_interpolate(target);
  for (Index i = 0; i < target.dimension(); ++i) {
    const Parameter& parameter = target.model().parameters[i];
    const bool is_held =
        parameter.spread && (parameter.element.grouping || (holds_arrays && !parameter.is_weight()));
    if (!is_held && of_slot.try_emplace(parameter.slot, landscape.dimension()).second)
      landscape.parameters_.push_back(i);
    landscape.sources_[i] = is_held ? -1 : of_slot[parameter.slot];
  }
  return landscape;
}

Matrix Landscape::unfold(const Matrix& all_positions) const {
  Matrix positions = all_positions(Eigen::all, parameters_);
  for (Index i = 0; i < positions.cols(); ++i) {
    const Walls& walls = parameter(i).walls;
    if (std::isinf(walls.upper)) continue;
    for (double& u : positions.col(i)) {
      const double odds =
          std::isinf(walls.lower) ? 1 / std::expm1(walls.upper - u) : (u - walls.lower) / (walls.upper - u);
      u = std::log(std::clamp(odds, 1e-300, 1e6));
    }
  }
  return positions;
}

Matrix Landscape::fold(const Matrix& places) const {
  return Matrix::NullaryExpr(places.rows(), target_.dimension(), [&](Index k, Index i) {
    return sources_[i] < 0 ? 0 : fold_one(parameter(sources_[i]).walls, places(k, sources_[i])).position;
  });
}

Vector Landscape::fold_slopes(const Vector& place) const {
  return Vector::NullaryExpr(place.size(),
                             [&](Index i) { return fold_one(parameter(i).walls, place[i]).slope; });
}

Heights Landscape::evaluate(const Matrix& places, const Matrix& limits, Derivatives derivatives) const {
  const Points points = target_.evaluate(fold(places), derivatives, limits);
  Heights heights{points.log_likelihoods(), points.steps(), points.likelihood_gradients()};
  if (objective_ != Objective::mle) {
    heights.values += points.log_priors();
    heights.gradients += points.prior_gradients();
  }
  if (dimension() < target_.dimension()) {
    const Matrix apart = std::exchange(heights.gradients, Matrix::Zero(places.rows(), dimension()));
    for (Index i = 0; i < apart.cols(); ++i)
      if (sources_[i] >= 0) heights.gradients.col(sources_[i]) += apart.col(i);
  }
  for (Index i = 0; i < places.cols(); ++i) {
    const Walls& walls = parameter(i).walls;
    for (Index k = 0; k < places.rows() && !std::isinf(walls.upper); ++k) {
      const Folded folded = fold_one(walls, places(k, i));
      heights.gradients(k, i) *= folded.slope;
      if (objective_) continue;
      heights.values[k] += std::log(folded.slope);
      heights.gradients(k, i) += folded.log_slope_derivative;
    }
  }
  for (Index k = 0; k < places.rows(); ++k)
    if (!points.is_valid(k)) heights.values[k] = -HUGE_VAL;
  return heights;
}

Vector Landscape::scales(const Matrix& places) const {
  return Vector::NullaryExpr(places.cols(), [&](Index i) -> double {
    if (parameter(i).is_weight() && !parameter(i).spread && !parameter(i).is_bounded())
      return parameter(i).weight_size;
    const double spread = 0.74 * (quantile(places.col(i), 0.75) - quantile(places.col(i), 0.25));
    // In a logarithmic coordinate, a step of a vague prior's size would overflow.
    return !(spread > 0) ? 1 : parameter(i).is_bounded() ? std::min(spread, 2.0) : spread;
  });
}

bool Landscape::stays_above(const Vector& from, const Vector& to, double height) const {
  const Vector shares = Vector::LinSpaced(8, 0.05, 0.95);
  const Matrix line = shares * from.transpose() + (1 - shares.array()).matrix() * to.transpose();
  return evaluate(line).values.minCoeff() > height;
}

}  // namespace shoal
