// The generated functions that describe the equations and their tangents.
#include <algorithm>

#include "host/graph/algebra.hpp"
#include "host/model/code_writer.hpp"

namespace shoal {
namespace {

/// start + J s. Where J is dense, as under a contact matrix, it is cheaper to follow the equations' own
/// operations.
std::vector<Expr> plus_jacobian_times(CodeWriter& code, std::vector<Expr> start,
                                      const std::vector<Expr>& tangent) {
  const auto cost = [](const std::vector<Expr>& roots) {
    return std::ranges::count_if(reachable(roots), [](Expr x) { return x.depends(graph::on_local); });
  };
  std::vector<Expr> followed = directional(code.dynamics.slopes, {code.states, tangent});
  for (std::size_t i = 0; i < start.size(); ++i) {
    followed[i] = followed[i] + start[i];
    start[i] = code.dot(start[i], code.plan.by_state[i], tangent);
  }
  return 3 * cost(followed) < 2 * cost(start) ? followed : start;
}

void write_start(CodeWriter& code) {
  const Tangents& plan = code.plan;
  Assignments list;
  list.fill("y", code.dynamics.initials);
  if (!plan.mix.empty())
    list.fill("y", directional(code.dynamics.initials, {plan.directions, plan.mix}), code.states.size());
  for (std::size_t i = 0; i < plan.initial.size(); ++i)
    for (std::size_t j = 0; j < plan.directions.size(); ++j)
      if (!plan.initial[i][j].is_literal(0))
        list.set(fmt::format("tangents[{}][{}]", j, i), plan.initial[i][j]);
  code.add("void start(Real* y, Reals<states>* tangents)", list.fill("held", code.dynamics.first_pieces),
           Level::stage);
  code.add("void mix(Real* weights) const", Assignments().fill("weights", plan.mix), Level::stage);
}

/// ds = J s + the direction's own forcing, from the partial derivatives that `slope` left in p.
void write_tangent_slope(CodeWriter& code) {
  const std::size_t states = code.states.size();
  std::string text = "    Reals<states> forcing{};\n    switch (direction) {\n";
  for (std::size_t j = 0; j < code.plan.directions.size(); ++j) {
    Assignments list;
    for (std::size_t i = 0; i < states; ++i)
      if (!code.plan.by_direction[i][j].is_literal(0))
        list.set(fmt::format("forcing[{}]", i), code.plan.by_direction[i][j]);
    text += fmt::format("    case {}: {{\n{}    }} break;\n", j, code.body(list, Level::tangent));
  }
  const std::vector<Expr> forcing = code.locals("forcing", states);
  const std::vector<Expr> tangent = code.locals("s", states);
  Assignments list;
  if (!code.plan.directions.empty()) list.fill("ds", plus_jacobian_times(code, forcing, tangent));
  code.add(
      "void tangent_slope(int direction, const Real* p, const Real* __restrict__ s, Real* __restrict__ ds) "
      "const",
      text + "    }\n" + code.body(list, Level::tangent));
}

/// The states, with each that starts at zero after one that feeds it.
std::vector<std::size_t> order_of_filling(const CodeWriter& code) {
  const std::size_t states = code.states.size();
  std::vector<std::size_t> order;
  std::vector<bool> is_listed(states);
  const auto add = [&](std::size_t i) {
    if (!is_listed[i]) order.push_back(i);
    is_listed[i] = true;
  };
  for (std::size_t i = 0; i < states; ++i)
    if (code.dynamics.initials[i]->known != 0.0) add(i);
  for (std::size_t done = 0; done < states; ++done) {
    for (std::size_t i = 0; done == order.size(); ++i) add(i);
    for (std::size_t i = 0; i < states; ++i)
      if (!code.plan.by_state[i][order[done]].is_literal(0)) add(i);
  }
  return order;
}

/// A state that starts at zero has no scale of its own, so it gets the size that its inflow could bring it to
/// within the span or its own time constant.
void write_reach(CodeWriter& code) {
  std::vector<Expr> scales = code.locals("scales", code.states.size());
  const std::vector<Expr> slopes = code.locals("f", code.states.size());
  for (const std::size_t i : order_of_filling(code)) {
    Expr inflow = abs(slopes[i]);
    for (std::size_t k = 0; k < scales.size(); ++k)
      if (code.plan.by_state[i][k] != code.zero)
        inflow = inflow + scale(scales[k], abs(code.plan.by_state[i][k]));
    const Expr size = inflow / (abs(code.plan.by_state[i][i]) + 1 / code.local("span"));
    scales[i] = choose(scales[i], scales[i], size);
  }
  code.add(
      "void reach(Real span, Real t, const Real* y, const Real* f, const Real* scales, Real* reached) const",
      Assignments().fill("reached", scales), Level::stage);
}

/// The states that lose a fixed share of themselves, and gain only from infusions or from others of their
/// kind.
void write_drains(CodeWriter& code) {
  std::vector<int> drains;
  const auto is_source = [&](Expr state) {
    return std::ranges::count(drains, state->number) > 0 || code.dynamics.slopes[state->number] == code.zero;
  };
  for (std::size_t round = 0; round < code.states.size(); ++round) {
    const std::size_t before = drains.size();
    for (const Expr state : code.states) {
      const Expr slope = code.dynamics.slopes[state->number];
      const std::vector<Expr>& rates = code.plan.by_state[state->number];
      if (is_source(state) || rates[state->number] == code.zero ||
          slope.depends(graph::on_time | graph::on_held) ||
          std::ranges::any_of(rates, [](Expr rate) { return rate.depends(graph::on_state); }))
        continue;
      if (std::ranges::all_of(leaves_of({slope}, graph::Op::state),
                              [&](Expr other) { return other == state || is_source(other); }) &&
          substitute(slope, [&](Expr x) { return x->op == graph::Op::state ? code.zero : Expr{}; }) ==
              code.zero)
        drains.push_back(state->number);
    }
    if (drains.size() == before) break;
  }
  code.add_test("drains", drains);
  code.add_count("has_drains", drains.empty() ? 0 : 1);
}

/// What adjoint.hpp needs, but for events.
void write_adjoints(CodeWriter& code) {
  const std::vector<Expr> weights = code.locals("w", code.states.size());
  code.add_adjoint("slope_adjoint", code.dynamics.slopes);
  code.add("void start_adjoint(const Real* w, Real* __restrict__ adjoints) const",
           code.pulled_back(code.dynamics.initials, weights, {}, code.plan.directions, true), Level::stage);
}

void write_slope(CodeWriter& code) {
  const Tangents& plan = code.plan;
  const std::vector<Expr> mixed = code.locals("y", code.states.size(), code.states.size());
  Assignments list;
  list.fill("f", code.dynamics.slopes);
  if (plan.is_reverse) {
    list.fill(
        "f",
        directional(code.dynamics.slopes, graph::Seeds{code.states, mixed}.add(plan.directions, plan.mix)),
        code.states.size());
  } else if (!plan.mix.empty()) {
    std::vector<Expr> forcing;
    for (const std::vector<Expr>& slopes : plan.by_direction)
      forcing.push_back(code.dot(code.zero, slopes, plan.mix));
    list.fill("f", plus_jacobian_times(code, forcing, mixed), code.states.size());
  }
  code.add("void slope(Real t, const Real* __restrict__ y, Real* __restrict__ f, Real* __restrict__ p) const",
           list.fill("p", code.partials.nodes), Level::stage);
}

}  // namespace

void write_equations(CodeWriter& code) {
  write_start(code);
  write_reach(code);
  write_drains(code);
  code.plan.is_reverse ? write_adjoints(code) : write_tangent_slope(code);
  write_slope(code);  // last, since it fills the partial derivatives that tangents read
  code.add_count("states", code.states.size());
  code.add_count("directions", code.plan.directions.size());
  code.add_count("is_reverse", code.plan.is_reverse ? 1 : 0);
  code.add_count("controlled", code.states.size() * (code.plan.mix.empty() ? 1 : 2));
  code.add_count("starts_empty", std::ranges::any_of(code.dynamics.initials, [](Expr x) {
                   return x->known.value_or(x.depends(graph::on_position) ? 1 : 0) == 0;
                 }));
  code.add_count("partials", code.partials.nodes.size());
  code.add_count("autonomous", code.dynamics.is_autonomous ? 1 : 0);
}

}  // namespace shoal
