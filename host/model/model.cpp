#include "host/model/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "host/graph/algebra.hpp"
#include "host/model/event_statements.hpp"
#include "host/support/text.hpp"

namespace shoal {
namespace {

using Scope = Resolver::Scope;

TimeAxis time_axis(const Source& source, const syntax::Time& written, Resolver& resolver) {
  if (!written.from) return {written.column};
  const syntax::Expression& from = *written.from;
  if (from.kind == syntax::Expression::name && from.head.text == "first")
    return {written.column, TimeAxis::first};
  const bool is_date = from.kind == syntax::Expression::text;
  const std::optional<double> start = is_date ? parse_date(from.head.text) : resolver.lower(from)->known;
  if (!start || !std::isfinite(*start))
    source.fail(from.place, "the start must be a number, 'first', or a date such as \"1978-01-21\"");
  if (from.kind == syntax::Expression::operation && parse_date(source.at(from.place)))
    source.fail(from.place, fmt::format("write a date in quotes: from \"{}\"", source.at(from.place)));
  return {written.column, is_date ? TimeAxis::date : TimeAxis::number, *start};
}

Observation observation(Model& model, const syntax::Observation& written, Resolver& resolver) {
  const auto of_data = [&](const syntax::Expression& expression) {
    const Expr value = resolver.lower(expression, Scope::data);
    if (value.depends(graph::on_position | graph::on_state))
      model.source.fail(expression.place,
                        "outside the distribution only columns, constants and t can be used");
    return value;
  };
  Observation result{"",
                     written.distribution.place,
                     written.observed.place,
                     of_data(written.observed),
                     written.condition ? of_data(*written.condition) : model.graph->literal(1),
                     resolver.law(written.distribution)};
  if (written.censored) result.censored = of_data(*written.censored);
  if (written.limit) result.limit = of_data(*written.limit);
  if (written.censored && result.law.family->is_discrete())
    model.source.fail(written.censored->place,
                      fmt::format("only a continuous distribution can be censored, and {} is not one",
                                  result.law.family->name));
  const auto columns = graph::frontier({result.observed}, [](Expr x) { return x->op == graph::Op::column; });
  if (columns.empty() && !result.observed.depends(graph::on_time))
    model.source.fail(written.observed.place,
                      "what is observed must be a column of the data, but this is a constant");
  if (result.law.family->is_flat()) model.source.fail(result.place, "flat() can only be a prior");

  for (const Expr leaf : columns) {
    const Column& column = model.columns[leaf->number];
    const bool is_input =
        column.text || (columns.size() > 1 && std::ranges::count(model.declared_columns, column.name.text,
                                                                 &syntax::Name::text) > 0);
    if (!result.column && !is_input) result.column = leaf->number;
  }
  const std::string stem = written.label     ? written.label->text
                           : columns.empty() ? "t"
                                             : model.columns[columns[0]->number].name.text;
  result.name = stem;
  for (int copy = 2; std::ranges::count(model.observations, result.name, &Observation::name) > 0; ++copy) {
    if (written.label)
      model.source.fail(written.label->place, fmt::format("the label '{}' is already in use", stem));
    result.name = fmt::format("{}_{}", stem, copy);
  }
  return result;
}

Expr steady_condition(const std::optional<syntax::Expression>& condition, const syntax::Model& written,
                      Resolver& resolver, const Model& model) {
  if (!condition) return model.graph->literal(0);
  const Expr value = resolver.for_equations(resolver.lower(*condition));
  if (!value.depends_only(graph::on_setting) || written.equations.empty())
    model.source.fail(condition->place,
                      "a steady state needs equations, and its condition may use only constants and columns "
                      "that do not vary within a series");
  return value;
}

}  // namespace

/// Every formula gets NaN at the rows that do not use it, where the special functions then do no work.
Expr Observation::log_likelihood() const {
  if (!censored) return law.log_density(observed);
  const auto only = [](Expr rows, Expr x) { return choose(rows, x, NAN); };
  const Expr is_below = less(0, censored);
  const Expr is_above = less(censored, 0);
  Expr tail = choose(is_below, law.log_tail(only(is_below, observed), false),
                     law.log_tail(only(is_above, observed), true));
  if (limit) {
    const Domain support = law.family->support;
    Expr is_inside = support == Domain::real ? limit.graph().literal(1) : less(0, limit);
    if (support == Domain::probability) is_inside = is_inside * less(limit, 1);
    const Expr is_closed = choose(is_finite(limit) * censored, is_inside, 0.0);
    tail = choose(is_closed,
                  law.log_mass(only(is_closed, node(graph::Op::min, limit, observed)),
                               only(is_closed, node(graph::Op::max, limit, observed))),
                  tail);
  }
  return choose(censored, tail, law.log_density(observed));
}

std::vector<Expr> Model::row_expressions() const {
  std::vector<Expr> roots;
  for (const Observation& observation : observations) {
    roots.insert(roots.end(), {observation.observed, observation.condition});
    for (const Expr clause : {observation.censored, observation.limit})
      if (clause) roots.push_back(clause);
    roots.insert(roots.end(), observation.law.arguments.begin(), observation.law.arguments.end());
  }
  for (const Report& report : reports) roots.push_back(report.value);
  return roots;
}

std::vector<Expr> Model::equation_expressions() const {
  std::vector<Expr> roots;
  for (const State& state : states) roots.insert(roots.end(), {state.initial, state.slope});
  if (steady) roots.insert(roots.end(), {steady, ends_steady});
  for (const Event& event : events) {
    roots.push_back(event.condition);
    for (const auto& [state, value] : event.assignments) roots.push_back(value);
  }
  return roots;
}

std::vector<Expr> Model::dose_expressions() const {
  std::vector<Expr> roots;
  for (const DoseTarget& dose : doses)
    for (const Expr clause : {dose.fraction, dose.lag, dose.duration, dose.rate})
      if (clause) roots.push_back(clause);
  return roots;
}

std::vector<int> Model::inputs() const {
  std::vector<int> numbers;
  for (const Expr leaf : leaves_of(equation_expressions(), graph::Op::column))
    numbers.push_back(leaf->number);
  return numbers;
}

std::vector<int> Model::equation_columns() const {
  std::vector<int> numbers = inputs();
  for (const Expr leaf : leaves_of(equation_expressions(), graph::Op::setting))
    if (const int column = leaf->number - first_column_setting;
        column >= 0 && std::ranges::count(numbers, column) == 0)
      numbers.push_back(column);
  return numbers;
}

std::vector<Expr> Model::level_expressions(int grouping) const {
  std::vector<Expr> roots;
  for (const Parameter& slot : slots)
    if (slot.element.grouping == grouping) roots.insert(roots.end(), {slot.log_prior, slot.draw});
  for (const Report& report : level_reports)
    if (report.element.grouping == grouping) roots.push_back(report.value);
  return roots;
}

bool Model::is_grouped(Expr x) const {
  return shared_slots < slots.size() &&
         std::ranges::any_of(leaves_of({x}, graph::Op::position),
                             [&](Expr leaf) { return std::cmp_greater_equal(leaf->number, shared_slots); });
}

std::vector<int> Model::groupings_of(const std::vector<Expr>& roots) const {
  std::vector<int> numbers;
  for (const Expr leaf : leaves_of(roots, graph::Op::position))
    if (const std::optional<int> grouping = slots[leaf->number].element.grouping;
        grouping && std::ranges::count(numbers, *grouping) == 0)
      numbers.push_back(*grouping);
  return numbers;
}

bool Model::is_hierarchical() const {
  return std::ranges::any_of(
      parameters, [](const Parameter& parameter) { return parameter.spread || parameter.element.grouping; });
}

std::string Element::name() const { return fmt::format("{}[{}]", array, fmt::join(labels, ",")); }

std::optional<double> value_for(const NamedValues& values, const std::string& name, const Element& element) {
  for (const std::string& key : {name, element.array})
    if (const auto found = values.find(key); found != values.end()) return found->second;
  return std::nullopt;
}

bool sets_elements(const NamedValues& values, const std::string& array) {
  const auto next = values.lower_bound(array + "[");
  return next != values.end() && next->first.starts_with(array + "[");
}

bool Model::is_reverse(std::size_t inputs, std::size_t most) const {
  return differentiation == Differentiation::automatic ? inputs > most
                                                       : differentiation == Differentiation::reverse;
}

bool Model::uses_time() const {
  return !states.empty() ||
         std::ranges::any_of(row_expressions(), [](Expr x) { return x.depends(graph::on_time); });
}

std::vector<std::string> Model::parameter_names() const {
  std::vector<std::string> names;
  for (const Parameter& parameter : parameters) names.push_back(parameter.name.text);
  return names;
}

std::vector<Report> Model::variables() const {
  std::vector<Report> list;
  for (const Parameter& parameter : parameters)
    list.push_back({parameter.name.text, parameter.value, false, parameter.element});
  std::ranges::copy_if(reports, std::back_inserter(list), std::not_fn(&Report::varies));
  list.insert(list.end(), expanded_reports.begin(), expanded_reports.end());
  return list;
}

std::vector<std::string> Model::unobserved_parameters() const {
  std::vector<Expr> roots = equation_expressions();
  std::ranges::copy(dose_expressions(), std::back_inserter(roots));
  for (const Observation& observation : observations)
    roots.insert(roots.end(), observation.law.arguments.begin(), observation.law.arguments.end());
  for (const Parameter& parameter : slots) {
    roots.insert(roots.end(), parameter.prior.arguments.begin(), parameter.prior.arguments.end());
    for (const Expr bound : {parameter.lower, parameter.upper})
      if (bound) roots.push_back(bound);
  }
  const std::vector<Expr> used = reachable(roots);
  std::vector<std::string> names;
  for (const Parameter& parameter : slots)
    if (!std::ranges::binary_search(used, parameter.value)) names.push_back(parameter.name.text);
  return names;
}

Model build_model(Source source, const NamedValues& fixed, const ArrayReader& read) {
  Model model{std::move(source), std::make_unique<graph::Graph>()};
  const syntax::Model written = syntax::parse(model.source);
  if (written.priors.empty() && written.equations.empty() && written.observations.empty())
    model.source.fail({}, "the model has no parameter, equation or observation");
  Resolver resolver(written, fixed, read, model);
  for (const syntax::Input& input : written.inputs) model.declared_columns.push_back(input.name);
  model.series = written.series;
  if (written.time) model.time = time_axis(model.source, *written.time, resolver);
  if (written.steady || written.ends_steady) {
    model.steady = steady_condition(written.steady, written, resolver, model);
    model.ends_steady = steady_condition(written.ends_steady, written, resolver, model);
  }
  resolver.complete();
  model.parameters.assign(model.slots.begin(),
                          model.slots.begin() + static_cast<std::ptrdiff_t>(model.shared_slots));
  std::ranges::copy_if(model.slot_order, std::back_inserter(model.prior_order),
                       [&](std::size_t slot) { return slot < model.shared_slots; });
  for (const syntax::Observation& statement : written.observations)
    model.observations.push_back(observation(model, statement, resolver));
  for (const syntax::Event& event : written.events)
    model.events.push_back(resolve_event(event, resolver, model));
  for (const syntax::Dose& dose : written.doses) model.doses.push_back(resolve_dose(dose, resolver, model));
  if (written.ends_steady && !(model.doses.empty() && model.flows.empty()))
    model.source.fail(
        written.ends_steady->place,
        "'end steady' cannot go with doses or flows; for a train of doses, use the column 'ss'");
  check_dynamics(model);
  return model;
}

}  // namespace shoal
