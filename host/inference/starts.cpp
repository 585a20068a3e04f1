#include "host/inference/starts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "host/inference/failures.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

constexpr int most_redraws = 10;

/// Draws from the prior or, for a weight, from a narrower copy of it.
Vector starting_values(const Target& target, const Parameter& parameter, const Matrix& positions,
                       const Vector& uniforms) {
  const auto at = [&](const Vector& u) -> Eigen::ArrayXd {
    return target.compute({parameter.draw}, positions, u).col(0);
  };
  if (!parameter.is_weight()) return at(uniforms);
  const Eigen::ArrayXd median = at(Vector::Constant(uniforms.size(), 0.5));
  const Eigen::ArrayXd spread = (at(Vector::Constant(uniforms.size(), 0.84)) - median).abs();
  return median + (at(0.05 + 0.9 * uniforms.array()) - median) * (parameter.weight_size / spread).min(1);
}

}  // namespace

Anchors default_anchors(const Model& model) {
  Anchors anchors{Vector::Zero(std::ssize(model.parameters)), Vector::Zero(std::ssize(model.parameters))};
  for (Index i = 0; i < anchors.centre.size(); ++i)
    if (model.parameters[i].is_improper()) anchors.precision[i] = 0.25;
  return anchors;
}

Anchors anchors_around(const Target& target, const NamedValues& init, Streams& streams) {
  Anchors anchors = default_anchors(target.model());
  const Matrix given = draw_prior(target, 1, anchors, init, streams);
  for (Index i = 0; i < given.size(); ++i) {
    const Parameter& parameter = target.model().parameters[i];
    if (!parameter.is_improper() || !init.contains(parameter.name.text)) continue;
    anchors.centre[i] = given(0, i);
    if (!parameter.is_bounded() && given(0, i) != 0) anchors.precision[i] = std::pow(0.5 * given(0, i), -2);
  }
  return anchors;
}

Matrix draw_prior(const Target& target, Index count, const Anchors& anchors, const NamedValues& given,
                  Streams& streams) {
  Matrix positions = Matrix::Zero(count, target.dimension());
  for (const std::size_t number : target.model().prior_order) {
    const Parameter& parameter = target.model().parameters[number];
    const auto i = static_cast<Index>(number);
    const auto start = given.find(parameter.name.text);
    const Vector values = start != given.end()
                              ? Vector::Constant(count, start->second)
                              : starting_values(target, parameter, positions, streams.uniforms(count));
    positions.col(i) = target.compute({parameter.coordinate}, positions, values);
    const auto is_usable = [&](double u) {
      return std::isfinite(u) && u >= parameter.walls.lower && u <= parameter.walls.upper;
    };
    if (start != given.end() && std::ranges::none_of(positions.col(i), is_usable))
      throw InputError(fmt::format("--init: {} = {} is not inside its bounds ({})", start->first,
                                   start->second, target.model().source.line_of(parameter.name.place)));
    // Flat priors have no draws, and very vague ones give some that round to a bound.
    const double spread = anchors.precision[i] > 0 ? 1 / std::sqrt(anchors.precision[i]) : 2;
    for (double& u : positions.col(i))
      if (!std::isfinite(u)) u = anchors.centre[i] + spread * streams.normal();
  }
  return positions;
}

Points valid_prior_points(Target& target, Index count, const Anchors& anchors, const NamedValues& given,
                          Streams& streams) {
  Points valid{Matrix(count, kernel::PointLayout{target.dimension()}.rows())};
  Index found = 0;
  for (int round = 0; round < most_redraws && found < count; ++round) {
    Points tried = target.evaluate(draw_prior(target, count - found, anchors, given, streams));
    if (!target.is_stiff() && target.notice_stiffness(tried.positions(), tried.steps(), 0.2))
      tried = target.evaluate(tried.positions());
    for (Index k = 0; k < tried.size(); ++k)
      if (tried.is_valid(k)) valid.cells.row(found++) = tried.cells.row(k);
    const bool can_grow =
        target.solver.step_budget < largest_step_budget && tried.count(kernel::too_many_steps) > count / 10;
    if (can_grow) target.solver.step_budget = std::min(10 * target.solver.step_budget, largest_step_budget);
    const bool is_last =
        round + 1 == most_redraws || (!can_grow && tried.count(kernel::too_many_steps) == count);
    if (found == 0 && is_last)
      throw InputError(
          fmt::format("{}\nNo starting point could be found. If the model works only in a small part of its "
                      "prior, give one with --init.",
                      explain_failure(target, tried)));
  }
  for (Index k = found; k < count; ++k) valid.cells.row(k) = valid.cells.row(k - found);
  return valid;
}

Points first_points(Target& target, Index count, const Anchors& anchors, const NamedValues& init,
                    Streams& streams) {
  if (init.empty()) return valid_prior_points(target, count, anchors, {}, streams);
  const Points given = valid_prior_points(target, tempering_groups, anchors, init, streams);
  try {
    Points points = valid_prior_points(target, count, anchors, {}, streams);
    points.cells(spread_indices(count, given.size()), Eigen::all) = given.cells;
    return points;
  } catch (const InputError&) {
    return given.repeated(count);
  }
}

}  // namespace shoal
