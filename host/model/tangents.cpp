#include "host/model/tangents.hpp"

#include <algorithm>
#include <numbers>

#include "host/graph/algebra.hpp"
#include "host/graph/derivative.hpp"

namespace shoal {

bool is_chain_level(Expr x) {
  return x->is_closed_scalar() && x.depends(graph::on_position) &&
         x.depends_only(graph::on_position | graph::on_setting);
}

Tangents plan_tangents(const Model& model, const Dynamics& dynamics, bool has_directions) {
  std::vector<Expr> values;
  for (const Parameter& parameter : model.slots) values.push_back(parameter.value);
  // Products drop a negation from their factors, so derivatives would bypass one.
  const std::vector<Expr> entering = frontier(
      dynamics.expressions(), [](Expr x) { return is_chain_level(x) && x->op != graph::Op::negate; });
  const std::vector<Expr> behind =
      frontier(entering, [&](Expr x) { return std::ranges::count(values, x) > 0; });
  Tangents plan;
  if (has_directions) plan.directions = behind.size() < entering.size() ? behind : entering;

  plan.by_state = jacobian(dynamics.slopes, model.graph->leaves(graph::Op::state, dynamics.slopes.size()));
  plan.by_direction = jacobian(dynamics.slopes, plan.directions);
  plan.initial = jacobian(dynamics.initials, plan.directions);

  // Each direction is scaled to a typical change, so the mix is the same in any units. The irrational
  // factors keep two directions from cancelling.
  for (const std::vector<Expr>& by_value : jacobian(plan.directions, values)) {
    Expr size = model.graph->literal(0);
    for (std::size_t i = 0; i < values.size(); ++i)
      if (!by_value[i].is_literal(0)) size = size + abs(by_value[i]) * model.slots[i].typical_size;
    const double factor = 0.5 + 0.5 * std::fmod(static_cast<double>(plan.mix.size()) * std::numbers::phi, 1);
    plan.mix.push_back((plan.mix.size() % 2 == 0 ? factor : -factor) / std::sqrt(plan.directions.size()) *
                       size);
  }
  return plan;
}

}  // namespace shoal
