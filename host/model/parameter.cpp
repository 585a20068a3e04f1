#include "host/model/parameter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "host/graph/algebra.hpp"

namespace shoal {
namespace {

using graph::Op;

/// One end of a parameter's range.
struct End {
  Expr at;  ///< Empty if infinite.
  bool truncates = false;
};

/// The tighter of the prior's own end and the written one.
End tighter(Expr own, Expr written, bool upper) {
  const double sign = upper ? 1 : -1;
  if (!written || written->known == sign * HUGE_VAL || written == own) return {own};
  if (!own) return {written, true};
  if (!own->known || !written->known) return {node(upper ? Op::min : Op::max, written, own), true};
  return sign * *written->known < sign * *own->known ? End{written, true} : End{own};
}

std::pair<Expr, Expr> support_of(const Law& law, graph::Graph& graph) {
  if (law.family->is_box) return {law.arguments[0], law.arguments[1]};
  if (law.family->support == Domain::real) return {};
  return {graph.literal(0), law.family->support == Domain::probability ? graph.literal(1) : Expr{}};
}

Expr log_mass(const Law& law, const End& lower, const End& upper) {
  if (!upper.truncates) return law.log_tail(lower.at, true);
  if (!lower.truncates) return law.log_tail(upper.at, false);
  return law.log_mass(lower.at, upper.at);
}

struct Transform {
  Expr value;
  Expr log_jacobian;
  Expr inverse;
  Walls walls;
  bool is_relative = false;  ///< Steps in the coordinate are relative changes of the value.
  Expr log_density;          ///< Of the coordinate, where that can be had without cancellation.
};

/// The scale that an effect's coordinate can be centred by, if it has a location or a scale that is not
/// fixed.
Expr spread_of(const Law& prior, Expr multiplier) {
  const std::vector<Expr>& arguments = prior.arguments;
  const bool has_location = !prior.family->is_box && arguments.size() >= 2 &&
                            (prior.family->support == Domain::real || prior.family->name == "lognormal");
  if (!has_location) return {};
  if (multiplier) return multiplier;
  return (arguments.back() + arguments.end()[-2]).depends(graph::on_position) ? arguments.back() : Expr{};
}

/// With the centring c at 0 the coordinate is the standardised effect, which suits weak data. At 1 it is the
/// effect itself, over its usual spread, which suits strong data (Gorinova, Moore and Hoffman, 2020).
Transform effect_transform(const Parameter& parameter, Expr u, bool moves_with_location) {
  graph::Graph& graph = u.graph();
  const bool is_log = parameter.prior.family->name == "lognormal";
  Law standard = parameter.prior;
  if (is_log) standard.family = &distribution("normal");
  const Expr scale = std::exchange(standard.arguments.back(), graph.literal(1));
  const Expr location = std::exchange(standard.arguments.end()[-2], graph.literal(0));
  const Expr centring = slot_setting(graph, u->number, slot_centring);
  const Expr per_spread = slot_setting(graph, u->number, slot_per_spread);
  const Expr log_stretch = centring * log(parameter.spread * per_spread);
  const Expr shift = moves_with_location && location.depends(graph::on_position)
                         ? centring * per_spread * location
                         : graph.literal(0);
  const Expr z = (u - shift) * exp(-log_stretch);
  const Expr y = location + scale * z;
  const Expr x = graph.leaf(Op::local);
  return {.value = is_log ? exp(y) : y,
          .log_jacobian = graph.literal(0),
          .inverse = ((is_log ? log(x) : x) - location) / scale * exp(log_stretch) + shift,
          .is_relative = is_log,
          .log_density = standard.log_density(z) - log_stretch};
}

Transform transform_for(const Parameter& parameter, Expr u) {
  const Expr x = u.graph().leaf(Op::local);
  const Expr zero = u.graph().literal(0);
  const Expr lower = parameter.lower;
  const Expr upper = parameter.upper;
  if (!lower && !upper) return {u, zero, x};
  if (!upper) return {lower + exp(u), u, log(x - lower), {}, true};
  if (!lower) return {upper - exp(u), u, log(upper - x), {}, true};
  // A logit would bend the ridge of a product such as a * b, so chains reflect at a box's walls instead.
  const bool is_level =
      parameter.prior.family->is_flat() || parameter.prior.family->name.ends_with("uniform");
  if (is_level && lower->known && upper->known) {
    if (*lower->known < 0) return {u, zero, x, {*lower->known, *upper->known}};
    return {exp(u), u, log(x), {std::log(*lower->known), std::log(*upper->known)}, true};
  }
  const Expr range = upper - lower;
  return {choose(less(u, 0), lower + range * inv_logit(u), upper - range * inv_logit(-u)),
          log(range) - abs(u) - 2 * log1p(exp(-abs(u))),
          log((x - lower) / (upper - x)),
          {},
          lower->known && *lower->known >= 0};
}

/// A tenth of the prior's interquartile range, and at most 0.1.
double small_change(const Law& prior, graph::Graph& graph) {
  if (prior.family->is_flat()) return 0.1;
  const Expr quarter = graph.literal(0.25);
  const double range = (prior.quantile(quarter, true) - prior.quantile(quarter, false))->known.value_or(NAN);
  return range > 0 && range < 1 ? 0.1 * range : 0.1;
}

/// A truncated prior is inverted from the tail in which its probabilities keep their digits.
Expr draw_of(const Law& prior, const End& lower, const End& upper, Expr uniform) {
  if (prior.family->is_flat())
    return lower.at && upper.at ? lower.at + uniform * (upper.at - lower.at) : uniform.graph().literal(NAN);
  if (!lower.truncates && !upper.truncates) return prior.draw(uniform);
  const auto from_tail = [&](bool is_upper) {
    const End& near = is_upper ? upper : lower;
    const Expr outside = near.truncates ? exp(prior.log_tail(near.at, is_upper)) : uniform.graph().literal(0);
    return prior.quantile(outside + uniform * exp(log_mass(prior, lower, upper)), is_upper);
  };
  Expr value = !lower.truncates ? from_tail(false)
               : !upper.truncates
                   ? from_tail(true)
                   : choose(less(prior.log_tail(lower.at, false), -0.7), from_tail(false), from_tail(true));
  if (lower.truncates) value = node(Op::max, value, lower.at);
  return upper.truncates ? node(Op::min, value, upper.at) : value;
}

}  // namespace

Parameter make_parameter(const Source& source, graph::Graph& graph, const Declaration& written) {
  const Law& prior = written.prior;
  const std::vector<Expr>& bounds = written.bounds;
  const Expr position = graph.leaf(Op::position, written.slot);
  const auto [own_lower, own_upper] = support_of(prior, graph);
  const End lower = tighter(own_lower, bounds.empty() ? Expr{} : bounds[0], false);
  const End upper = tighter(own_upper, bounds.empty() ? Expr{} : bounds[1], true);
  const std::optional<double> from = lower.at ? lower.at->known : -HUGE_VAL;
  const std::optional<double> to = upper.at ? upper.at->known : HUGE_VAL;
  if (from && to && !(*from < *to))
    source.fail(written.prior_place, fmt::format("'{}' has no room: it must be above {} and below {}",
                                                 written.name.text, *from, *to));

  Parameter parameter{written.name, written.prior_place, prior, lower.at, upper.at};
  if (written.is_effect && !lower.truncates && !upper.truncates)
    parameter.spread = spread_of(prior, written.multiplier);
  const Transform transform = parameter.spread ? effect_transform(parameter, position, !written.multiplier)
                                               : transform_for(parameter, position);
  const Expr natural = graph.leaf(Op::setting, natural_scale);
  const Expr x = choose(natural, position, transform.value);
  parameter.value = x;
  parameter.coordinate = transform.inverse;
  parameter.walls = transform.walls;

  const bool is_proper = !prior.family->is_flat();
  Expr density =
      prior.log_density(x) + choose(graph.leaf(Op::setting, with_jacobian), transform.log_jacobian, 0.0);
  if (is_proper && (lower.truncates || upper.truncates)) density = density - log_mass(prior, lower, upper);
  if (lower.at) density = choose(less(x, lower.at), -HUGE_VAL, density);
  if (upper.at) density = choose(less(upper.at, x), -HUGE_VAL, density);
  parameter.log_prior = transform.log_density
                            ? choose(graph.leaf(Op::setting, with_jacobian), transform.log_density, density)
                            : density;
  parameter.draw = draw_of(prior, lower, upper, graph.leaf(Op::local));

  const Expr floor = graph.constant(small_change(prior, graph), -1 - position->number);
  parameter.typical_size = transform.is_relative ? choose(x, abs(x), floor) : node(Op::max, abs(x), floor);
  return parameter;
}

}  // namespace shoal
