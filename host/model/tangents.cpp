#include "host/model/tangents.hpp"

#include <algorithm>
#include <numbers>

#include "host/graph/algebra.hpp"
#include "host/graph/derivative.hpp"

namespace shoal {

bool is_chain_level(Expr x) {
  return x.depends(graph::on_position) && x.depends_only(graph::on_position | graph::on_setting);
}

Tangents plan_tangents(const Model& model, const Dynamics& dynamics, bool has_directions,
                       std::optional<std::size_t> most_tangents) {
  std::map<Expr, Expr> sizes;
  for (const Parameter& parameter : model.slots) sizes[parameter.value] = parameter.typical_size;
  const auto is_parameter = [&](Expr x) { return sizes.contains(x); };
  // Products drop a negation from their factors, so derivatives would bypass one.
  const std::vector<Expr> entering = frontier(
      dynamics.expressions(), [](Expr x) { return is_chain_level(x) && x->op != graph::Op::negate; });
  const std::vector<Expr> behind = frontier(entering, is_parameter);
  Tangents plan;
  if (has_directions) plan.directions = behind.size() < entering.size() ? behind : entering;

  plan.is_reverse =
      most_tangents && !plan.directions.empty() && model.is_reverse(plan.directions.size(), *most_tangents);
  if (plan.is_reverse) plan.directions = entering;
  plan.by_state = jacobian(dynamics.slopes, model.graph->leaves(graph::Op::state, dynamics.slopes.size()));
  if (!plan.is_reverse) {
    plan.by_direction = jacobian(dynamics.slopes, plan.directions);
    plan.initial = jacobian(dynamics.initials, plan.directions);
  }

  // Each direction is scaled to a typical change, so the mix is the same in any units. The irrational
  // factors keep two directions from cancelling.
  for (const Expr direction : plan.directions) {
    const std::vector<Expr> values = graph::frontier({direction}, is_parameter);
    const std::vector<Expr> by_value =
        graph::gradient({direction}, {model.graph->literal(1)}, values, values.size() > 2);
    Expr size = model.graph->literal(0);
    for (std::size_t i = 0; i < values.size(); ++i) size = size + abs(by_value[i]) * sizes[values[i]];
    const double factor = 0.5 + 0.5 * std::fmod(static_cast<double>(plan.mix.size()) * std::numbers::phi, 1);
    plan.mix.push_back((plan.mix.size() % 2 == 0 ? factor : -factor) / std::sqrt(plan.directions.size()) *
                       size);
  }
  return plan;
}

}  // namespace shoal
