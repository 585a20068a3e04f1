// The generated functions that describe switches, doses and jumps.
#include <algorithm>

#include "host/graph/algebra.hpp"
#include "host/model/code_writer.hpp"
#include "kernels/arguments.hpp"

namespace shoal {
namespace {

using graph::Op;

std::vector<Expr> rates_of_levels(CodeWriter& code) {
  return directional(code.dynamics.levels(),
                     graph::Seeds{code.states, code.locals("f", code.states.size())}.add(
                         {code.graph.leaf(Op::time)}, {code.graph.literal(1)}));
}

void write_levels(CodeWriter& code) {
  const std::vector<Switch>& switches = code.dynamics.switches;
  std::vector<Expr> values;
  std::vector<int> timed;
  std::vector<int> floors;
  for (const Switch& one : switches) {
    if (one.is_timed) timed.push_back(static_cast<int>(values.size()));
    if (one.is_floor) floors.push_back(static_cast<int>(values.size()));
    values.push_back(substitute(
        one.level, [&](Expr x) { return one.is_timed && x->op == Op::time ? code.zero : Expr{}; }));
  }
  code.add("void levels(Real t, const Real* y, const Real* f, Real* value, Real* rate) const",
           Assignments().fill("value", values).fill("rate", rates_of_levels(code)), Level::stage);
  code.add_test("is_timed", timed);
  code.add_test("is_floor", floors);
  code.add("void conditions(const Real* y, Real* out) const",
           Assignments().fill("out", code.dynamics.conditions), Level::stage);
}

/// How far the event's time moves along a tangent. A level that stays on its threshold gives dT = -d level /
/// rate.
void write_delay(CodeWriter& code) {
  const Dynamics& dynamics = code.dynamics;
  const graph::Seeds seeds = code.tangent_seeds();
  const std::vector<Expr> listed = directional({dynamics.lag, dynamics.lag + dynamics.duration}, seeds);
  const auto cause = [&](std::size_t which) { return code.graph.leaf(Op::cause, static_cast<int>(which)); };
  Expr delay =
      choose(cause(kernel::cause_begin), listed[0], choose(cause(kernel::cause_end), listed[1], 0.0));
  const std::vector<Expr> moves = directional(dynamics.levels(), seeds);
  const std::vector<Expr> rates = rates_of_levels(code);
  for (std::size_t s = 0; s < moves.size(); ++s)
    delay = choose(cause(kernel::first_when + dynamics.conditions.size() + s), scale(moves[s], -1 / rates[s]),
                   delay);
  code.add(
      "Real delay(const Row& row, Real t, const Real* y, const Real* f, const Real* s, const Real* dq) const",
      {}, delay, Level::event);
  if (code.plan.is_reverse)
    code.add(
        "void delay_adjoint(const Row& row, Real t, const Real* y, const Real* f, Real weight, Real* by, "
        "Real* adjoints) const",
        code.pulled_back({delay}, {code.local("weight")}, code.locals("s", code.states.size()),
                         code.locals("dq", code.plan.directions.size()), true),
        Level::event);
  code.add_count("has_delays", delay != code.zero ? 1 : 0);
}

void write_jumps(CodeWriter& code) {
  const Dynamics& dynamics = code.dynamics;
  std::vector<Expr> after = dynamics.jumps;
  after.insert(after.end(), dynamics.next_pieces.begin(), dynamics.next_pieces.end());
  // Nothing is stored until all is computed, since the new values come from the old.
  const auto store = [&](const char* array, const std::vector<Expr>& values) {
    return fmt::format(R"(    Reals<{0}> next;
{1}    copy<states>(next, {2});
)",
                       values.size(), code.body(Assignments().fill("next", values), Level::event), array);
  };
  code.add(
      "void jump(const Row& row, Real t, Real* y)",
      store("y", after) + fmt::format("    copy<{}>(next + states, held);\n", dynamics.next_pieces.size()));
  code.add("void jump_tangent(const Row& row, Real t, const Real* y, const Real* dq, Real dt, Real* s) const",
           store("s", directional(dynamics.jumps, code.tangent_seeds().add({code.graph.leaf(Op::time)},
                                                                           {code.local("dt")}))));
  if (!code.plan.is_reverse) return;
  std::vector<Expr> inputs = code.states;
  inputs.push_back(code.graph.leaf(Op::time));
  code.add(
      "void jump_adjoint(const Row& row, Real t, const Real* y, const Real* w, Real* by, Real* adjoints) "
      "const",
      code.pulled_back(dynamics.jumps, code.locals("w", code.states.size()), inputs, code.plan.directions,
                       true),
      Level::event);
}

}  // namespace

void write_events(CodeWriter& code) {
  const Dynamics& dynamics = code.dynamics;
  code.add_count("has_events", dynamics.has_events() ? 1 : 0);
  code.add_count("locates", std::ranges::all_of(dynamics.switches, &Switch::is_timed) ? 0 : 1);
  code.add_count("held_values", dynamics.first_pieces.size() + dynamics.switches.size());
  code.add_count("cause_values", kernel::first_when + dynamics.conditions.size() + dynamics.switches.size());
  code.members += "  Reals<held_values> held{};\n  Reals<cause_values> causes;\n";
  if (!dynamics.has_events()) return code.add_count("event_columns", 0);
  code.columns[code.graph.leaf(Op::column, order_column)];
  for (const int column : {elapsed_time_column, order_column, field_column(field_period)})
    code.event_columns[code.graph.leaf(Op::column, column)];

  write_levels(code);
  write_delay(code);
  write_jumps(code);
  code.add("void timing(const Row& row, Real& lag, Real& duration) const",
           Assignments().set("lag", dynamics.lag).set("duration", dynamics.duration), Level::event);
  std::vector<int> named;
  for (int i = 0; i < std::ssize(code.model.states); ++i)
    if (!code.model.states[i].name.empty()) named.push_back(i);
  code.add_test("must_settle", named);
  if (code.model.steady) code.add("Real ends_steady() const", {}, code.model.ends_steady, Level::stage);
  code.add_count("settles", code.model.steady ? 1 : 0);
  code.add_count("has_agenda", dynamics.has_agenda ? 1 : 0);
  code.add_count("event_columns", code.event_columns.nodes.size());
  code.add_count("first_switch", dynamics.first_pieces.size());
  code.add_count("switches", dynamics.switches.size());
  code.add_count("whens", dynamics.conditions.size());
}

}  // namespace shoal
