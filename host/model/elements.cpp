// What the Resolver makes of subscripts, sums and whole arrays in expressions.
#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "host/graph/algebra.hpp"
#include "host/model/resolver.hpp"

namespace shoal {

Expr Resolver::element(const syntax::Expression& use, const std::function<Expr(const syntax::Name&)>& pick) {
  const std::string& stem = use.head.text;
  if (use.operands.empty()) return pick(use.head);
  if (!arrays_.contains(stem) && find(stem) == nullptr) unknown(use.head);
  if (!arrays_.contains(stem)) source_.fail(use.place, fmt::format("'{}' is not an array", stem));
  const Array& array = arrays_.at(stem);
  std::vector<std::string> spelling;
  if (array.grouping)
    for (const syntax::Name& column : model_.groupings[*array.grouping]) spelling.push_back(column.text);
  const std::size_t columns = spelling.size();
  const bool has_columns =
      std::ranges::equal(spelling, std::span(use.operands).first(std::min(columns, use.operands.size())), {},
                         {}, [](const syntax::Expression& subscript) { return subscript.head.text; });
  for (const int extent : array.shape) spelling.push_back(fmt::format("1 to {}", extent));
  if (!has_columns || use.operands.size() != spelling.size())
    source_.fail(use.place, fmt::format("'{0}' takes the subscripts [{1}]", stem, fmt::join(spelling, ", ")));

  std::vector<int> at;
  const std::function<Expr()> descend = [&]() -> Expr {
    if (at.size() == array.shape.size()) {
      if (graph_.size() > largest_graph || ++lowered_ > 3 * largest_graph / 2) too_large(use.place);
      const std::string name = subscripted(stem, at);
      if (find(name) == nullptr)
        source_.fail(use.place, fmt::format("{} is not defined; the subscripts of '{}' go up to [{}]", name,
                                            stem, fmt::join(array.shape, ", ")));
      return pick({name, use.place});
    }
    const syntax::Expression& written = use.operands[columns + at.size()];
    const int extent = array.shape[at.size()];
    const auto below = [&](int k) {
      at.push_back(k);
      const Expr value = descend();
      at.pop_back();
      return value;
    };
    return picked(written, extent, below);
  };
  return descend();
}

/// A subscript that varies picks by a sum over the elements, whose derivative by each is a single term.
Expr Resolver::picked(const syntax::Expression& written, int extent, const std::function<Expr(int)>& at) {
  const bool is_column = written.kind == syntax::Expression::name && find(written.head.text) == nullptr;
  const Expr subscript = lower(written, is_column ? Scope::data : Scope::model);
  if (subscript->known) return at(whole_number(written));
  // The data are checked against the range, so all that the limit lets through is the very end of the last
  // step.
  const bool is_checked = !subscript.depends(graph::on_position | graph::on_state | graph::on_local);
  const Expr limited = is_checked ? node(graph::Op::min, subscript, extent) : subscript;
  Expr total = graph_.literal(0);
  for (int k = 1; k <= extent; ++k) total = total + scale(node(graph::Op::equal, limited, k), at(k));
  const Expr value = choose(less(0, limited) * less(limited, extent + 1), total, NAN);
  if (is_checked) model_.subscripts.push_back({written.place, subscript, limited, extent});
  return value;
}

/// Within a statement about an array, another array's name stands for the element in the same place.
Expr Resolver::whole_array(const syntax::Name& name) {
  const Array& array = arrays_.at(name.text);
  if (array.shape.size() != cell_.at.size() || find(subscripted(name.text, cell_.at)) == nullptr)
    source_.fail(
        name.place,
        fmt::format(
            "'{0}' is an array; pick an element, as in {0}[1], or add them up with sum(j in 1:{1}, {0}[j])",
            name.text, array.shape[0]));
  return value_of({subscripted(name.text, cell_.at), name.place});
}

Expr Resolver::sum(const syntax::Expression& expression, Scope scope) {
  const syntax::Expression& range = expression.operands[0];
  const int last = whole_number(range.operands[1]);
  const Bindings outer = cell_.counters;
  Expr total = graph_.literal(0);
  for (int k = whole_number(range.operands[0]); k <= last; ++k) {
    cell_.counters[range.head.text] = graph_.literal(k);
    total = total + lower(expression.operands[1], scope);
  }
  cell_.counters = outer;
  return total;
}

/// An array's name or a list, row after row. A single value stands for every element of a vector.
std::vector<Expr> Resolver::all_elements(const syntax::Expression& expression,
                                         const std::vector<int>& shape) {
  std::vector<Expr> values;
  const bool is_array = expression.kind == syntax::Expression::name &&
                        arrays_.contains(expression.head.text) &&
                        !arrays_.at(expression.head.text).shape.empty();
  const bool is_list = expression.kind == syntax::Expression::list;
  if (shape.empty() || (shape.size() == 1 && !is_array && !is_list))
    return std::vector(shape.empty() ? 1 : shape[0], lower(expression));
  if (is_array ? arrays_.at(expression.head.text).shape != shape
               : !is_list || std::ssize(expression.operands) != shape[0])
    source_.fail(expression.place, fmt::format("expected an array of {}", fmt::join(shape, " by ")));
  for (int i = 1; i <= shape[0]; ++i) {
    if (is_list)
      std::ranges::copy(all_elements(expression.operands[i - 1], {shape.begin() + 1, shape.end()}),
                        std::back_inserter(values));
    for (int j = 1; is_array && j <= (shape.size() == 2 ? shape[1] : 1); ++j)
      values.push_back(
          value_of({subscripted(expression.head.text, shape.size() == 2 ? std::vector{i, j} : std::vector{i}),
                    expression.place}));
  }
  return values;
}

void Resolver::each_state(const syntax::Name& name, const std::vector<syntax::Expression>& subscripts,
                          int order, const std::function<void(int)>& visit) {
  for (const Cell& cell : cells(subscripts)) {
    const std::string full = subscripted(name.text, cell.at);
    const Symbol* symbol = find(full);
    if (symbol == nullptr && arrays_.contains(full)) whole_array(name);
    if (symbol == nullptr) unknown({full, name.place});
    if (symbol->equation == nullptr)
      source_.fail(
          name.place,
          fmt::format("'{0}' is not a state. To let events change it, write {0}(0) = ... and {0}' = 0",
                      full));
    if (order >= symbol->equation->order)
      source_.fail(
          name.place,
          fmt::format("an event sets {0}, not {0}'; to switch an equation, use if(...) in it", full));
    cell_ = cell;
    visit(symbol->number + order);
    cell_ = {};
  }
}

}  // namespace shoal
