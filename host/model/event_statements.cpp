#include "host/model/event_statements.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "host/graph/algebra.hpp"

namespace shoal {
namespace {

using graph::Op;

/// Whether an expression changes between events, other than in the jumps of a comparison or a floor.
bool drifts(const Model& model, Expr root) {
  const auto is_stepped = [](Expr x) {
    return x->op == Op::less || x->op == Op::floor || x->op == Op::equal;
  };
  return std::ranges::any_of(graph::reachable({root}, is_stepped), [&](Expr x) {
    return x->op == Op::time || (x->op == Op::state && model.states[x->number].slope->known != 0.0) ||
           (x->op == Op::column && model.columns[x->number].interpolation == syntax::Interpolation::linear);
  });
}

void refuse_flows(const Model& model, Expr root, Place place) {
  for (const Expr leaf : leaves_of({root}, Op::state))
    if (model.states[leaf->number].name.empty())
      model.source.fail(place, "a flow looks back in time, so only observations and reports can use it");
}

void check_expression(const Model& model, Expr root, Place place) {
  refuse_flows(model, root, place);
  for (const Expr x : graph::reachable({root}))
    if (x->op == Op::equal && (drifts(model, x->operands[0]) || drifts(model, x->operands[1])))
      model.source.fail(
          place,
          "a test of equality with t or a state holds for only an instant, and so has no effect; "
          "write 'at t = 5: x = x + d' for a jump, or compare with < and > for a stretch of time");
}

}  // namespace

bool uses_segment(Expr x) {
  return std::ranges::any_of(leaves_of({x}, Op::setting),
                             [](Expr leaf) { return leaf->number >= start_time; });
}

Event resolve_event(const syntax::Event& written, Resolver& resolver, const Model& model) {
  const Place place = written.trigger.place;
  Event event{place, written.is_timed, resolver.for_equations(resolver.lower(written.trigger))};
  const bool changes =
      event.condition.depends(graph::on_time | graph::on_state | graph::on_column | graph::on_held);
  if (written.is_timed && changes)
    model.source.fail(place,
                      "the time of an event may use only parameters, constants and columns that do not "
                      "vary; for anything else write 'when t > ...:'");
  if (!written.is_timed && !changes)
    model.source.fail(place,
                      "this condition never changes, so it cannot turn true; it must use t, a state or an "
                      "interpolated column");
  if (written.is_timed)
    event.condition =
        less(event.condition, model.graph->leaf(Op::setting, start_time) + model.graph->leaf(Op::time));
  for (const syntax::Equation& assignment : written.assignments) {
    resolver.each_state(assignment.name, assignment.subscripts, assignment.order, [&](int state) {
      if (std::ranges::count(event.assignments, state, &std::pair<int, Expr>::first) > 0)
        model.source.fail(assignment.name.place, "this event already sets that state");
      event.assignments.emplace_back(state, resolver.for_equations(resolver.lower(assignment.body)));
    });
  }
  return event;
}

DoseTarget resolve_dose(const syntax::Dose& written, Resolver& resolver, const Model& model) {
  const auto clause = [&](const std::optional<syntax::Expression>& expression, Expr otherwise,
                          const char* word) {
    if (!expression) return otherwise;
    const Expr value = resolver.lower(*expression);
    if (value.depends(graph::on_state))
      model.source.fail(expression->place,
                        fmt::format("a dose's {} may use parameters and columns, but no state", word));
    if (value->known.value_or(0) < 0)
      model.source.fail(expression->place, fmt::format("a dose's {} cannot be negative", word));
    return value;
  };
  std::vector<int> states;
  resolver.each_state(written.state, written.subscripts, 0, [&](int state) { states.push_back(state); });
  if (states.size() > 1) model.source.fail(written.state.place, "a dose goes to one state");
  DoseTarget dose{written.state.place,
                  states[0],
                  {},
                  clause(written.fraction, model.graph->literal(1), "fraction"),
                  clause(written.lag, model.graph->literal(0), "lag"),
                  clause(written.duration, {}, "duration"),
                  clause(written.rate, {}, "rate")};
  if (const auto& cmt = written.compartment) {
    const bool is_text = cmt->kind == syntax::Expression::text;
    const std::optional<double> number = is_text ? std::nullopt : resolver.lower(*cmt)->known;
    if (!is_text && !number) model.source.fail(cmt->place, "'cmt' takes a number, or text in quotes");
    dose.compartment = number ? fmt::to_string(*number) : cmt->head.text;
  }
  for (const DoseTarget& other : model.doses)
    if (!other.compartment || !dose.compartment || other.compartment == dose.compartment)
      model.source.fail(
          dose.place,
          fmt::format("this statement and the one at {} could take the same dose; give each its own 'cmt'",
                      model.source.line_of(other.place)));
  return dose;
}

void check_dynamics(const Model& model) {
  for (const State& state : model.states) check_expression(model, state.slope, state.place);
  for (const Event& event : model.events) {
    check_expression(model, event.condition, event.place);
    if (drifts(model, event.condition) && event.condition->op != Op::choose)
      model.source.fail(event.place, "'when' takes a comparison, such as x < 0");
    for (const auto& [state, value] : event.assignments) refuse_flows(model, value, event.place);
  }
  for (const Parameter& parameter : model.parameters)
    if ((!model.series.empty() || !model.doses.empty()) && uses_segment(parameter.log_prior))
      model.source.fail(parameter.prior_place, "a prior cannot use a value that differs between series");
}

}  // namespace shoal
