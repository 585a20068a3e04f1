#include "host/model/resolver.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>
#include <utility>

#include "host/graph/algebra.hpp"
#include "host/model/builtins.hpp"
#include "host/model/event_statements.hpp"
#include "host/support/text.hpp"

namespace shoal {
namespace {

using graph::Op;
using syntax::Expression;
using syntax::Name;

constexpr int deepest_chain = 2500;

constexpr unsigned on_data = graph::on_column | graph::on_setting | graph::on_time;

std::string primed(const std::string& name, int order) { return name + std::string(order, '\''); }

Expr at_start(Expr column) { return column.graph().leaf(Op::setting, first_column_setting + column->number); }

}  // namespace

void Resolver::complete() {
  for (const std::string& name :
       declared([](const Symbol& s) { return s.prior != nullptr || s.definition != nullptr; })) {
    const Symbol& symbol = symbols_.at(name);
    const syntax::Definition* written = symbol.definition;
    if (written != nullptr && written->arguments) {
      // A function's mistakes are reported whether or not it is called.
      apply(*written, std::vector<Expr>(written->arguments->size(), graph_.leaf(Op::local)), symbol.place);
    } else if (written == nullptr || symbol.body->kind != Expression::text || written->reported ||
               fixed_.contains(name)) {
      if (value_of({name, symbol.place})->known && written != nullptr) model_.constants.push_back(name);
      // The rest of a correlation matrix is saved beside its parameters.
      if (written != nullptr ? written->reported : symbol.number < 0 && !fixed_value(name))
        add_report(name, symbol);
    }
  }
  for (const std::string& name : declared([](const Symbol& s) { return s.equation != nullptr; })) {
    const Symbol& symbol = symbols_.at(name);
    const Expr slope = for_equations(highest_derivative({name, symbol.place}));
    for (int order = 0; order < symbol.equation->order; ++order) {
      const Expr initial = initial_value({name, symbol.place}, order);
      State& state = model_.states[symbol.number + order];
      state.initial = initial;
      state.slope = order + 1 < symbol.equation->order ? graph_.leaf(Op::state, symbol.number + 1) : slope;
    }
  }
}

void Resolver::add_report(const std::string& name, const Symbol& symbol) {
  constexpr unsigned per_solve = graph::on_position | graph::on_setting;
  const Expr value = value_of({name, symbol.place});
  if (symbol.cell.grouping && for_equations(value).depends_only(per_solve))
    return model_.level_reports.push_back({name, for_equations(value), false, element_of(symbol)});
  const bool has_segments = !written_.series.empty() || !written_.doses.empty();
  const bool varies =
      !value.depends_only(per_solve) || (has_segments && uses_segment(value)) || model_.is_grouped(value);
  model_.reports.push_back({name, value, varies, element_of(symbol)});
}

const Resolver::Symbol* Resolver::find(const std::string& name) const {
  const auto found = symbols_.find(name);
  return found == symbols_.end() ? nullptr : &found->second;
}

void Resolver::too_large(Place place) const {
  source_.fail(place, fmt::format("the model is too large here: with its arrays, sums and networks written "
                                  "out, it may have {} operations",
                                  largest_graph));
}

void Resolver::unknown(const Name& name) const {
  std::vector<std::string> names;
  for (const auto& entry : cell_.counters) names.push_back(entry.first);
  for (const auto& entry : symbols_) names.push_back(entry.second.stem);
  std::string hint = suggestion(name.text, names);
  if (name.text == model_.time.column.text) hint = "; time is written t";
  if (hint.empty()) hint = fmt::format("; if it is a column, add 'data {}'", source_.at(name.place));
  source_.fail(name.place, fmt::format("unknown name '{}'{}", name.text, hint));
}

Expr Resolver::remembered(const Key& key, Place use, const Cell& cell, const std::function<Expr()>& compute) {
  if (const auto found = values_.find(key); found != values_.end()) return found->second;
  if (const auto cycle = std::ranges::find(in_progress_, key.first); cycle != in_progress_.end())
    source_.fail(use, fmt::format("'{0}' depends on itself: {1} -> {0}", key.first,
                                  fmt::join(cycle, in_progress_.end(), " -> ")));
  in_progress_.push_back(key.first);
  Cell callers = std::exchange(cell_, cell);
  const Expr value = compute();
  cell_ = std::move(callers);
  in_progress_.pop_back();
  return values_[key] = value;
}

Expr Resolver::lower(const Expression& expression, Scope scope) {
  if (++depth_ > deepest_chain)
    source_.fail(
        expression.place,
        fmt::format(
            "the model is too deeply nested here: definitions may use each other to a depth of {} operations",
            deepest_chain));
  if (graph_.size() > largest_graph || values_.size() > largest_graph || ++lowered_ > 3 * largest_graph / 2)
    too_large(expression.place);
  const Expr value = [&] {
    switch (expression.kind) {
      case Expression::number:
        return graph_.constant(expression.value);
      case Expression::name:
        return name(expression.head, scope);
      case Expression::element:
        return element(expression, [&](const Name& picked) { return value_of(picked); });
      case Expression::derivative:
        return element(expression, [&](const Name& picked) { return derivative(picked); });
      case Expression::initial:
        return element(expression, [&](const Name& picked) { return initial_value(picked, 0); });
      case Expression::sum:
        return sum(expression, scope);
      case Expression::output:
        return network_output(expression.operands[0], &expression.operands[1], scope);
      case Expression::list:
      case Expression::range:
        source_.fail(
            expression.place,
            "expected a single value here; pick one element, or add them up with sum(j in 1:3, ...)");
      case Expression::call:
        return call(expression, scope);
      case Expression::operation:
        return operation(expression, scope);
      default:
        source_.fail(expression.place, "text can only be compared with a column, by == or !=");
    }
  }();
  --depth_;
  return value;
}

std::vector<Expr> Resolver::operands(const Expression& expression, Scope scope) {
  std::vector<Expr> values;
  for (const Expression& operand : expression.operands) values.push_back(lower(operand, scope));
  return values;
}

Law Resolver::law(const Expression& call) { return make_law(source_, call, operands(call, Scope::model)); }

Expr Resolver::name(const Name& name, Scope scope) {
  if (const auto argument = cell_.counters.find(name.text); argument != cell_.counters.end())
    return argument->second;
  if (name.text == "t") return graph_.leaf(Op::setting, start_time) + graph_.leaf(Op::time);
  if (name.text == "pi") return graph_.literal(std::numbers::pi);
  if (name.text == "inf") return graph_.literal(HUGE_VAL);
  if (scope == Scope::model) return value_of(name);

  const Symbol* symbol = find(name.text);
  if (symbol == nullptr || symbol->definition == nullptr || symbol->definition->arguments)
    return column(name);
  const Expr value = value_of(name);
  if (!value.depends_only(on_data)) return column(name);
  model_.shadowing.push_back(name);
  return value;
}

Expr Resolver::value_of(const Name& name) {
  const Symbol* symbol = find(name.text);
  if (symbol == nullptr && arrays_.contains(name.text)) return whole_array(name);
  if (symbol == nullptr) unknown(name);
  if (symbol->equation != nullptr) return graph_.leaf(Op::state, symbol->number);
  if (symbol->network != nullptr || (symbol->definition != nullptr && symbol->definition->arguments))
    source_.fail(name.place, fmt::format("'{0}' is a function; call it as {0}(...)", name.text));
  if (symbol->prior == nullptr && symbol->definition == nullptr) return column({name.text, symbol->place});
  return remembered({name.text, {}}, name.place, symbol->cell, [&] {
    return symbol->prior != nullptr ? parameter(name.text, *symbol) : definition(name.text, *symbol);
  });
}

Expr Resolver::constant(const Symbol& symbol, double value) { return graph_.constant(value, symbol.id); }

Expr Resolver::definition(const std::string& name, const Symbol& symbol) {
  const Expr value = symbol.value ? graph_.constant(*symbol.value) : lower(*symbol.body);
  const std::optional<double> replacement = fixed_value(name);
  if (replacement && !value->known)
    source_.fail(symbol.place, fmt::format("--set cannot replace '{}', which is not a constant", name));
  if (!value->known) return value;
  if (!replacement && std::isnan(*value->known)) source_.fail(symbol.body->place, "this is not a number");
  return constant(symbol, replacement.value_or(*value->known));
}

Expr Resolver::column(const Name& name, const std::optional<std::string>& text) {
  const auto found = std::ranges::find_if(
      model_.columns, [&](const Column& c) { return c.name.text == name.text && c.text == text; });
  const auto number = static_cast<int>(found - model_.columns.begin());
  const Symbol* symbol = find(name.text);
  if (found == model_.columns.end())
    model_.columns.push_back(
        {name, text, symbol != nullptr ? symbol->interpolation : syntax::Interpolation::none});
  if (text && model_.columns[number].interpolation == syntax::Interpolation::linear)
    source_.fail(name.place, "a column of text cannot be interpolated linearly; write 'previous' or 'next'");
  return graph_.leaf(Op::column, number);
}

Expr Resolver::derivative(const Name& name) {
  const Symbol* symbol = find(name.text);
  if (symbol == nullptr) unknown(name);
  if (symbol->equation == nullptr)
    source_.fail(name.place, fmt::format("'{}' is not a state, so it has no derivative", name.text));
  if (symbol->equation->order == 2) return graph_.leaf(Op::state, symbol->number + 1);
  return highest_derivative(name);
}

Expr Resolver::highest_derivative(const Name& name) {
  const Symbol& symbol = symbols_.at(name.text);
  return remembered({primed(name.text, symbol.equation->order), {}}, name.place, symbol.cell,
                    [&] { return lower(symbol.equation->body); });
}

Expr Resolver::initial_value(const Name& name, int order) {
  const std::string spelled = primed(name.text, order) + "(0)";
  const auto found = initial_values_.find({name.text, order});
  if (found == initial_values_.end())
    source_.fail(name.place, fmt::format("every state needs an initial value; add {} = ...", spelled));
  return remembered({spelled, {}}, name.place, found->second.second, [&] {
    const Expr value = lower(found->second.first->body);
    if (value.depends(graph::on_state))
      source_.fail(found->second.first->body.place,
                   "an initial value cannot use a state; for a state's own initial value write x(0)");
    return substitute(value, [&](Expr x) {
      return x->op == Op::held     ? model_.steady
             : x->op == Op::time   ? graph_.literal(0)
             : x->op == Op::column ? at_start(x)
                                   : Expr{};
    });
  });
}

Expr Resolver::for_equations(Expr x) const {
  return substitute(x, [&](Expr y) {
    return y->op == Op::column && model_.columns[y->number].interpolation == syntax::Interpolation::none
               ? at_start(y)
               : Expr{};
  });
}

Expr Resolver::flow(const Expression& call) {
  if (call.operands.size() != 2)
    source_.fail(call.place, "write flow(expression, width), the integral over the last 'width' of time");
  const Expr slope = for_equations(lower(call.operands[0]));
  const Symbol* symbol =
      call.operands[1].kind == Expression::name ? find(call.operands[1].head.text) : nullptr;
  const Expr width = lower(call.operands[1], symbol != nullptr ? Scope::model : Scope::data);
  // A function's argument, before any call.
  if (slope.depends(graph::on_local) || width.depends(graph::on_local)) return slope + width;
  if (!width.depends_only(on_data) || width->known.value_or(1) <= 0)
    source_.fail(call.operands[1].place, "a flow's width must be a positive constant or a column");
  auto found = std::ranges::find_if(model_.flows, [&](const Flow& known) {
    return known.width == width && model_.states[known.state].slope == slope;
  });
  if (found == model_.flows.end()) {
    const Expr has_window = less(0, width) * less(width, (1 + 1e-12) * graph_.leaf(Op::time));
    const auto state = static_cast<int>(model_.states.size());
    found = model_.flows.insert(found, {state, call.place, width, has_window,
                                        choose(has_window, graph_.leaf(Op::state, state), NAN)});
    model_.states.push_back({"", call.place, 1, graph_.literal(0), slope});
  }
  return found->value;
}

Expr Resolver::call(const Expression& call, Scope scope) {
  const Name& head = call.head;
  const Symbol* symbol = find(head.text);
  for (const Expression& operand : call.operands)
    if (operand.label) source_.fail(operand.label->place, "only a distribution's arguments can be named");
  if (symbol != nullptr && symbol->definition != nullptr && symbol->definition->arguments)
    return apply(*symbol->definition, operands(call, scope), call.place);
  if (symbol != nullptr && symbol->network != nullptr) return network_output(call, nullptr, scope);
  // A constant condition guards its other branch, whose subscripts may be out of range.
  if (head.text == "if" && call.operands.size() == 3 && !arrays_.empty())
    if (const std::optional<double> known = lower(call.operands[0], scope)->known;
        known && !std::isnan(*known))
      return lower(call.operands[*known != 0 ? 1 : 2], scope);
  if (is_builtin_function(head.text)) return apply_function(source_, call, operands(call, scope));
  if (symbol != nullptr && symbol->equation != nullptr) {
    if (call.operands.size() == 1 && call.operands[0].kind == Expression::number &&
        call.operands[0].value == 0)
      return initial_value(head, 0);
    source_.fail(
        call.place,
        fmt::format("a state takes no argument; write {0} for its value now, or {0}(0) for its initial value",
                    head.text));
  }
  if (head.text == "settling" && call.operands.empty())
    return written_.steady ? settling(graph_) : graph_.literal(0);
  if (head.text == "flow") return flow(call);
  if (head.text == "mlp")
    source_.fail(head.place, "a network has a line of its own, as in net = mlp(1, 16, 1) ~ normal(0, 1)");
  if (head.text == "read") source_.fail(head.place, "read(...) must be the whole of an array's definition");
  if (symbol != nullptr)
    source_.fail(head.place,
                 fmt::format("'{}' is not a function; is an operator such as * missing?", head.text));
  if (std::ranges::find(distributions(), head.text, &Distribution::name) != distributions().end())
    source_.fail(head.place, fmt::format("{} is a distribution, so it follows ~, not =", head.text));
  if (head.text == "sum") source_.fail(head.place, "a sum takes a range, as in sum(j in 1:3, w[j])");
  std::vector<std::string> names = builtin_function_names();
  for (const auto& entry : symbols_) names.push_back(entry.second.stem);
  source_.fail(head.place, fmt::format("unknown function '{}'{}", head.text,
                                       suggestion(head.text == "ln" ? "log" : head.text, names)));
}

Expr Resolver::apply(const syntax::Definition& function, const std::vector<Expr>& arguments, Place use) {
  const std::vector<Name> names = function.arguments.value_or(std::vector<Name>{});
  if (arguments.size() != names.size())
    source_.fail(use, fmt::format("{} takes {}, not {}", function.name.text,
                                  counted(names.size(), "argument"), arguments.size()));
  return remembered({function.name.text, arguments}, use, {}, [&] {
    for (std::size_t k = 0; k < names.size(); ++k)
      if (!cell_.counters.try_emplace(names[k].text, arguments[k]).second)
        source_.fail(names[k].place, fmt::format("there is already an argument '{}'", names[k].text));
    return lower(function.body);
  });
}

std::optional<std::string> Resolver::text_of(const Expression& expression) const {
  const Expression* meant = &expression;
  if (expression.kind == Expression::name && !cell_.counters.contains(expression.head.text)) {
    const Symbol* symbol = find(expression.head.text);
    if (symbol != nullptr && symbol->definition != nullptr) meant = symbol->body;
  }
  return meant->kind == Expression::text ? std::optional(meant->head.text) : std::nullopt;
}

Expr Resolver::operation(const Expression& operation, Scope scope) {
  const std::string& symbol = operation.head.text;
  for (std::size_t side = 0; side < 2 && (symbol == "==" || symbol == "!="); ++side) {
    const std::optional<std::string> text = text_of(operation.operands[side]);
    if (!text) continue;
    const Expression& other = operation.operands[1 - side];
    const Expr compared = lower(other, scope);
    if (compared->op == Op::local) return compared;  // a function's argument, before any call
    if (compared->op != Op::column) source_.fail(other.place, "only a column can be compared with text");
    const Expr matches = column(Name(model_.columns[compared->number].name), text);
    return symbol == "==" ? matches : 1 - matches;
  }
  return apply_operator(symbol, operands(operation, scope));
}

}  // namespace shoal
