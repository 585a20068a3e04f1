#include "host/model/code_writer.hpp"

#include <algorithm>
#include <set>

#include "host/graph/algebra.hpp"
#include "host/graph/derivative.hpp"
#include "host/graph/emitter.hpp"

namespace shoal {
namespace {

using graph::Op;

/// The most operations in a function that is inlined at every stage.
constexpr std::ptrdiff_t most_inlined_lines = 150;

/// The first `count` slopes go into `by`, and the others are added to `adjoints` from `first` on.
Assignments stores_of(const std::vector<Expr>& slopes, std::size_t count, std::size_t first) {
  Assignments result;
  for (std::size_t k = 0; k < slopes.size(); ++k) {
    if (k < count) result.set(fmt::format("by[{}]", k), slopes[k]);
    if (k >= count && !slopes[k].is_literal(0))
      result.list.push_back({fmt::format("adjoints[{}]", first + k - count), slopes[k], true});
  }
  return result;
}

}  // namespace

Assignments& Assignments::set(std::string target, Expr value) {
  list.push_back({std::move(target), value});
  return *this;
}

Assignments& Assignments::fill(std::string_view array, const std::vector<Expr>& values, std::size_t first) {
  for (std::size_t i = 0; i < values.size(); ++i) set(fmt::format("{}[{}]", array, first + i), values[i]);
  return *this;
}

CodeWriter::CodeWriter(const Model& source, const Dynamics& system, Tangents tangents)
    : model(source),
      dynamics(system),
      graph(*source.graph),
      plan(std::move(tangents)),
      zero(graph.literal(0)),
      states(graph.leaves(Op::state, system.slopes.size())),
      positions(graph.leaves(Op::position, source.slots.size())),
      is_singular(can_be_singular(system.slopes, graph::on_state | graph::on_time)) {
  columns[graph.leaf(Op::column, elapsed_time_column)];
}

std::string CodeWriter::given(Expr x, Level level) {
  if (x.depends_only(graph::on_setting)) return fmt::format("splat(c[{}])", constants[x]);
  if (x->op == Op::local) return locals_.at(x->number);
  if (x->op == Op::held) return fmt::format("held[{}]", x->number);
  if (x->op == Op::cause) return fmt::format("causes[{}]", x->number);
  if (level == Level::chain && x->op != Op::position) return "";
  if (level == Level::chain) {
    const auto own = x->number - static_cast<int>(model.shared_slots);
    return own < 0 ? fmt::format("point[{}]", x->number) : fmt::format("point[places[{}]]", own);
  }
  if (is_chain_level(x)) return fmt::format("q[{}]", shared[x]);
  if (x.depends_only(graph::on_setting | graph::on_column))
    return fmt::format("row[{}]", (level == Level::event ? event_columns : columns)[x]);
  // A sign is free to apply, and not worth a slot at every stage.
  const bool only_signs = x->op == Op::negate || x->op == Op::abs;
  if ((level == Level::tangent || level == Level::bend) && !x.depends(graph::on_local) && !only_signs)
    return fmt::format("p[{}]", (level == Level::bend ? curvatures : partials)[x]);
  if (x->op == Op::state) return fmt::format("y[{}]", x->number);
  return x->op == Op::time ? "t" : "";
}

Expr CodeWriter::local(const std::string& code) {
  const auto [entry, is_new] = local_numbers_.try_emplace(code, static_cast<int>(locals_.size()));
  if (is_new) locals_.push_back(code);
  return graph.leaf(Op::local, entry->second);
}

std::vector<Expr> CodeWriter::locals(std::string_view array, std::size_t count, std::size_t first) {
  std::vector<Expr> elements;
  for (std::size_t i = 0; i < count; ++i) elements.push_back(local(fmt::format("{}[{}]", array, first + i)));
  return elements;
}

std::string CodeWriter::body(const Assignments& assignments, Level level) {
  return graph::emit(assignments.list, [&](Expr x) { return given(x, level); });
}

void CodeWriter::add(std::string_view signature, const std::string& code) {
  functions += fmt::format(
      "  {}{} {} {{\n{}  }}\n",
      signature.find("Row&") == std::string_view::npos ? "" : "template <class Row> ",
      std::ranges::count(code, '\n') <= most_inlined_lines && code.find("table[]") == std::string::npos
          ? "SHOAL_INLINE"
          : "SHOAL_OUTLINE",
      signature, code);
}

void CodeWriter::add(std::string_view signature, const Assignments& assignments, Level level) {
  add(signature, body(assignments, level));
}

void CodeWriter::add(std::string_view signature, Assignments assignments, Expr result, Level level) {
  add(signature,
      "    Real result;\n" + body(assignments.set("result", result), level) + "    return result;\n");
}

Assignments CodeWriter::pulled_back(const std::vector<Expr>& outputs, const std::vector<Expr>& weights,
                                    std::vector<Expr> inputs, const std::vector<Expr>& quantities,
                                    bool is_reverse, std::size_t first) const {
  const std::size_t count = inputs.size();
  inputs.insert(inputs.end(), quantities.begin(), quantities.end());
  return stores_of(gradient(outputs, weights, inputs, is_reverse), count, first);
}

void CodeWriter::add_adjoint(std::string_view name, const std::vector<Expr>& outputs) {
  std::vector<Expr> inputs = states;
  inputs.insert(inputs.end(), plan.directions.begin(), plan.directions.end());
  const std::vector<Expr> weights = locals("w", outputs.size());
  add(fmt::format("void {}(Real t, const Real* y, const Real* w, Real* __restrict__ by, Real* __restrict__ "
                  "adjoints) const",
                  name),
      stores_of(is_singular ? gradient(outputs, weights, inputs, true)
                            : gradient_of_finite(outputs, weights, inputs),
                states.size(), 0),
      Level::stage);
}

void CodeWriter::add_test(std::string_view name, const std::vector<int>& numbers) {
  std::string test = "false";
  const std::set<int> sorted(numbers.begin(), numbers.end());
  for (const int number : sorted) {
    if (!sorted.contains(number - 1)) test += fmt::format(" || (i >= {}", number);
    if (!sorted.contains(number + 1)) test += fmt::format(" && i <= {})", number);
  }
  add(fmt::format("static bool {}(int i)", name), fmt::format("    return {};\n", test));
}

void CodeWriter::add_state_test(std::string_view name, const std::vector<Expr>& roots) {
  std::vector<int> numbers;
  for (const Expr x : leaves_of(roots, Op::state)) numbers.push_back(x->number);
  add_test(name, numbers);
}

graph::Seeds CodeWriter::tangent_seeds() {
  return graph::Seeds{states, locals("s", states.size())}.add(plan.directions,
                                                              locals("dq", plan.directions.size()));
}

void CodeWriter::add_count(std::string_view name, std::size_t count) {
  counts += fmt::format("  static constexpr int {} = {};\n", name, count);
}

Expr CodeWriter::dot(Expr start, const std::vector<Expr>& slopes, const std::vector<Expr>& tangents) const {
  for (std::size_t k = 0; k < slopes.size(); ++k)
    if (slopes[k] != zero)
      start = start + (is_singular && slopes[k].depends(graph::on_state) ? scale(tangents[k], slopes[k])
                                                                         : tangents[k] * slopes[k]);
  return start;
}

}  // namespace shoal
