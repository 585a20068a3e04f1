#include "host/inference/starts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "shoal/error.hpp"

namespace shoal {
namespace {

constexpr int most_redraws = 10;

bool needs_anchor(const Parameter& parameter) {
  return parameter.prior.family->is_flat() && !(parameter.lower && parameter.upper);
}

/// A parameter's values as written, given the positions of those that its prior uses. NaN if it has none.
Vector draw_values(const Target& target, const Parameter& parameter, const Matrix& positions,
                   Streams& streams) {
  const Distribution& family = *parameter.prior.family;
  Vector values = Vector::Constant(positions.rows(), NAN);
  if (needs_anchor(parameter)) return values;
  std::vector<Expr> inputs =
      family.is_flat() ? std::vector{parameter.lower, parameter.upper} : parameter.prior.arguments;
  inputs.insert(inputs.end(), {parameter.mass_below, parameter.mass_above});
  const Matrix known = target.compute(inputs, positions).transpose();
  for (Index k = 0; k < values.size(); ++k) {
    const std::span<const double> a(known.col(k).data(), inputs.size());
    const double p = std::lerp(a[a.size() - 2], 1 - a.back(), streams.uniform());
    values[k] = family.is_flat() ? std::lerp(a[0], a[1], p) : family.quantile(p, a);
  }
  return values;
}

Index count_status(const Points& points, kernel::Status status) {
  return (points.cells.col(points.layout().status()).array() == status).count();
}

/// The first observed value whose density is not finite at any of the points.
std::string impossible_row(Target& target, const Points& points) {
  const Matrix outputs = target.outputs(points.positions().topRows(std::min<Index>(8, points.size())));
  const Model& model = target.model();
  for (std::size_t row = 0; row < target.schedule().rows(); ++row) {
    for (std::size_t k = 0; k < model.observations.size(); ++k) {
      if (outputs.col(static_cast<Index>(row * target.outputs_per_row() + k)).array().isFinite().any())
        continue;
      const Observation& observation = model.observations[k];
      return fmt::format(
          "{}: '{}' has no density here under {} ({}); is a prediction 0 or negative, or a scale not "
          "positive? "
          "To leave such rows out, add a condition such as 'if t > 0'",
          target.schedule().line_of(row), observation.name, observation.law.family->name,
          model.source.line_of(observation.place));
    }
  }
  return "";
}

}  // namespace

Anchors default_anchors(const Model& model) {
  Anchors anchors{Vector::Zero(std::ssize(model.parameters)), Vector::Zero(std::ssize(model.parameters))};
  for (Index i = 0; i < anchors.centre.size(); ++i)
    if (needs_anchor(model.parameters[i])) anchors.precision[i] = 0.25;
  return anchors;
}

Matrix draw_prior(const Target& target, Index count, const Anchors& anchors, const NamedValues& given,
                  Streams& streams) {
  Matrix positions = Matrix::Zero(count, target.dimension());
  for (const std::size_t number : target.model().prior_order) {
    const Parameter& parameter = target.model().parameters[number];
    const auto i = static_cast<Index>(number);
    const auto start = given.find(parameter.name.text);
    const Vector values = start != given.end() ? Vector::Constant(count, start->second)
                                               : draw_values(target, parameter, positions, streams);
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
    const Points tried = target.evaluate(draw_prior(target, count - found, anchors, given, streams));
    for (Index k = 0; k < tried.size(); ++k)
      if (tried.is_valid(k)) valid.cells.row(found++) = tried.cells.row(k);
    const bool can_grow = target.solver.step_budget < largest_step_budget &&
                          count_status(tried, kernel::too_many_steps) > count / 10;
    if (can_grow) target.solver.step_budget = std::min(10 * target.solver.step_budget, largest_step_budget);
    const bool is_last =
        round + 1 == most_redraws || (!can_grow && count_status(tried, kernel::too_many_steps) == count);
    if (found == 0 && is_last)
      throw InputError(
          fmt::format("{}\nNo starting point could be found. If the model works only in a small part of its "
                      "prior, give one with --init.",
                      explain_failure(target, tried)));
  }
  for (Index k = found; k < count; ++k) valid.cells.row(k) = valid.cells.row(k - found);
  return valid;
}

std::string explain_failure(Target& target, const Points& points) {
  const std::string& name = target.model().source.name;
  const Index out_of_steps = count_status(points, kernel::too_many_steps);
  const Index underflows = count_status(points, kernel::step_underflow);
  if (2 * (out_of_steps + underflows) > points.size()) {
    if (out_of_steps > underflows)
      return fmt::format(
          "{}: the solver ran out of its {} steps; the equations may be stiff, and there is no stiff solver "
          "yet",
          name, target.solver.step_budget);
    return fmt::format(
        "{}: the solver's step shrank to nothing; the solution blows up, or an equation gives NaN", name);
  }
  if (std::string row = impossible_row(target, points); !row.empty()) return row;
  if (!points.log_priors().array().isFinite().any())
    return fmt::format(
        "{}: the prior has no density here; a value is out of bounds, or a prior's argument is out of range",
        name);
  if (points.log_likelihoods().array().isFinite().any())
    return fmt::format("{}: the density is finite, but its gradient is not", name);
  return fmt::format("{}: the data have no density here; is a prediction or a scale negative?", name);
}

}  // namespace shoal
