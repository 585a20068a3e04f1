// The Resolver's table of names: scalars, the elements of arrays, and the numbers of slots and states.
#include <fmt/format.h>

#include <algorithm>

#include "host/model/resolver.hpp"
#include "host/support/text.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

constexpr std::size_t most_elements = 100000;
/// A kernel keeps a few numbers for each on its stack.
constexpr std::size_t most_slots = 20000;
constexpr std::size_t most_states = 1500;
constexpr std::size_t most_names = 3 * most_elements;

bool is_lkj(const syntax::Prior& prior) { return prior.distribution.head.text == "lkj"; }

}  // namespace

std::string subscripted(const std::string& name, const std::vector<int>& at) {
  return at.empty() ? name : fmt::format("{}[{}]", name, fmt::join(at, ","));
}

Resolver::Resolver(const syntax::Model& written, const NamedValues& fixed, const ArrayReader& read,
                   Model& model)
    : written_(written), fixed_(fixed), model_(model), source_(model.source), graph_(*model.graph) {
  for (const syntax::Input& input : written.inputs)
    declare(input.name, {}).interpolation = input.interpolation;
  // The ends of a range may be constants, so those come first.
  declare_all(written, false, read);
  for (const syntax::Network& network : written.networks) declare_network(network);
  declare_all(written, true, read);
  declare_initial_values(written);
  check_fixed_names();
  number_symbols();
  is_declaring_ = false;
}

Resolver::Symbol& Resolver::declare(const syntax::Name& name, const Cell& cell) {
  const auto twice = [&](const std::string& what, Place other) {
    const auto [earlier, later] =
        std::minmax(other, name.place, [](Place a, Place b) { return a.begin < b.begin; });
    source_.fail(later, fmt::format("'{}' is already defined at {}", what, source_.line_of(earlier)));
  };
  if (symbols_.size() == most_names)
    source_.fail(name.place, fmt::format("a model may have {} names and elements in all", most_names));
  const auto array = arrays_.find(name.text);
  if (array != arrays_.end() &&
      (array->second.shape.size() != cell.at.size() || array->second.grouping != cell.grouping))
    twice(name.text, array->second.place);
  if (!cell.at.empty() || cell.grouping) {
    if (const Symbol* scalar = find(name.text)) twice(name.text, scalar->place);
    std::vector<int>& shape =
        arrays_.try_emplace(name.text, Array{name.place, cell.at, cell.grouping}).first->second.shape;
    std::ranges::transform(shape, cell.at, shape.begin(), [](int a, int b) { return std::max(a, b); });
  }
  const auto [entry, is_new] = symbols_.try_emplace(
      subscripted(name.text, cell.at),
      Symbol{
          .place = name.place, .id = static_cast<int>(symbols_.size()) + 1, .stem = name.text, .cell = cell});
  if (!is_new) twice(entry->first, entry->second.place);
  return entry->second;
}

void Resolver::declare_all(const syntax::Model& written, bool has_subscripts, const ArrayReader& read) {
  for (const syntax::Definition& definition : written.definitions)
    if (definition.subscripts.empty() != has_subscripts) declare_definition(definition, read);
  for (const syntax::Prior& prior : written.priors)
    if (prior.subscripts.empty() != has_subscripts)
      for (const Cell& cell : cells(prior.subscripts)) declare(prior.name, cell).prior = &prior;
  for (const syntax::Equation& equation : written.equations) {
    if (equation.subscripts.empty() == has_subscripts) continue;
    for (const Cell& cell : cells(equation.subscripts)) {
      if (cell.grouping)
        source_.fail(equation.subscripts[0].place,
                     "a state takes a range such as [i in 1:3]; 'series COLUMN' gives each value of a column "
                     "its own trajectory");
      declare(equation.name, cell).equation = &equation;
    }
  }
}

void Resolver::declare_definition(const syntax::Definition& definition, const ArrayReader& read) {
  const syntax::Expression& body = definition.body;
  std::vector<syntax::Expression> ranges;
  for (const syntax::Expression* list = &body;
       definition.subscripts.empty() && list->kind == syntax::Expression::list; list = list->operands.data())
    ranges.push_back({.kind = syntax::Expression::range,
                      .place = list->place,
                      .operands = {{.value = 1}, {.value = static_cast<double>(list->operands.size())}}});
  const std::vector<Cell> all = cells(ranges.empty() ? definition.subscripts : ranges);
  std::vector<double> values;
  if (body.kind == syntax::Expression::call && body.head.text == "read" && find("read") == nullptr) {
    const std::vector<int>& shape = all[0].shape;
    if (body.operands.size() != 1 || body.operands[0].kind != syntax::Expression::text || shape.empty() ||
        shape.size() > 2)
      source_.fail(
          body.place,
          "write the array's shape and a file beside the model, as in C[1:3, 1:3] = read(\"contacts.csv\")");
    values = read(model_, body.operands[0].head, shape);
  }
  for (std::size_t k = 0; k < all.size(); ++k) {
    Symbol& symbol = declare(definition.name, all[k]);
    symbol.definition = &definition;
    symbol.body = &body;
    if (!values.empty()) symbol.value = values[k];
    for (std::size_t d = 0; d < all[k].at.size() && body.kind == syntax::Expression::list; ++d) {
      if (symbol.body->kind != syntax::Expression::list ||
          std::ssize(symbol.body->operands) != all[k].shape[d])
        source_.fail(symbol.body->place, fmt::format("expected a list of {} here", all[k].shape[d]));
      symbol.body = &symbol.body->operands[all[k].at[d] - all[k].first[d]];
    }
  }
}

int Resolver::whole_number(const syntax::Expression& expression) {
  const double value = lower(expression)->known.value_or(NAN);
  if (value != std::round(value) || std::abs(value) > 1e9)
    source_.fail(expression.place, "this must be a constant whole number");
  return static_cast<int>(value);
}

std::vector<Resolver::Cell> Resolver::cells(const std::vector<syntax::Expression>& subscripts) {
  const auto is_column = [&](const syntax::Expression& subscript) {
    const Symbol* symbol = find(subscript.head.text);
    return subscript.kind == syntax::Expression::name && (symbol == nullptr || symbol->definition == nullptr);
  };
  std::vector<Cell> all(1);
  std::vector<syntax::Name> columns;
  for (const syntax::Expression& subscript : subscripts) {
    if (is_column(subscript)) {
      if (!all[0].at.empty())
        source_.fail(subscript.place, "a column comes before any range, as in eta[id, 1:2]");
      columns.push_back(subscript.head);
      continue;
    }
    const bool is_range = subscript.kind == syntax::Expression::range;
    const int first = whole_number(is_range ? subscript.operands[0] : subscript);
    const int last = is_range ? whole_number(subscript.operands[1]) : first;
    if (first < 1 || last < first)
      source_.fail(subscript.place, "arrays count from 1, and a range goes upwards");
    if (all.size() * (last - first + 1) > most_elements)
      source_.fail(subscript.place, fmt::format("an array may have {} elements", most_elements));
    std::vector<Cell> longer;
    for (const Cell& shorter : all) {
      for (int k = first; k <= last; ++k) {
        Cell& cell = longer.emplace_back(shorter);
        cell.at.push_back(k);
        cell.first.push_back(first);
        cell.shape.push_back(last - first + 1);
        if (is_range && !subscript.head.text.empty()) cell.counters[subscript.head.text] = graph_.literal(k);
      }
    }
    all = std::move(longer);
  }
  if (columns.empty()) return all;
  const auto known = std::ranges::find_if(model_.groupings, [&](const std::vector<syntax::Name>& other) {
    return std::ranges::equal(other, columns, {}, &syntax::Name::text, &syntax::Name::text);
  });
  for (Cell& cell : all) cell.grouping = static_cast<int>(known - model_.groupings.begin());
  if (known == model_.groupings.end()) model_.groupings.push_back(columns);
  return all;
}

std::vector<std::string> Resolver::declared(const std::function<bool(const Symbol&)>& test) const {
  std::vector<std::string> names;
  for (const auto& [name, symbol] : symbols_)
    if (test(symbol)) names.push_back(name);
  std::ranges::sort(names, {}, [&](const std::string& name) {
    return std::pair(symbols_.at(name).place.begin, symbols_.at(name).id);
  });
  return names;
}

/// A correlation matrix has parameters only above its diagonal. The slots that all segments share come first.
void Resolver::number_symbols() {
  for (const bool is_grouped : {false, true}) {
    for (const std::string& name : declared([&](const Symbol& s) {
           return s.prior != nullptr && s.cell.grouping.has_value() == is_grouped;
         })) {
      Symbol& symbol = symbols_.at(name);
      const std::vector<int>& at = symbol.cell.at;
      const bool is_free = !fixed_value(name) && !(is_lkj(*symbol.prior) && at.size() == 2 && at[0] >= at[1]);
      symbol.number = is_free ? static_cast<int>(model_.slots.size()) : -1;
      if (is_free && model_.slots.size() == most_slots)
        source_.fail(symbol.place,
                     fmt::format("a model may have {} parameters, besides those for each value of a column",
                                 most_slots));
      if (is_free) model_.slots.emplace_back();
    }
    if (!is_grouped) model_.shared_slots = model_.slots.size();
  }
  for (const std::string& name : declared([](const Symbol& s) { return s.equation != nullptr; })) {
    Symbol& symbol = symbols_.at(name);
    symbol.number = static_cast<int>(model_.states.size());
    if (model_.states.size() + symbol.equation->order > most_states)
      source_.fail(symbol.place, fmt::format("a model may have {} states", most_states));
    for (int order = 0; order < symbol.equation->order; ++order)
      model_.states.push_back(
          {name + std::string(order, '\''), symbol.equation->body.place, symbol.equation->order});
  }
}

void Resolver::declare_initial_values(const syntax::Model& written) {
  for (const syntax::Equation& initial : written.initial_values) {
    for (const Cell& cell : cells(initial.subscripts)) {
      const std::string name = subscripted(initial.name.text, cell.at);
      const std::string primed = name + std::string(initial.order, '\'');
      const Symbol* symbol = find(name);
      if (symbol == nullptr || symbol->equation == nullptr || initial.order >= symbol->equation->order ||
          cell.grouping)
        source_.fail(initial.name.place,
                     fmt::format("{0}(0) is given, but there is no equation {0}' = ...", primed));
      if (!initial_values_.try_emplace({name, initial.order}, &initial, cell).second)
        source_.fail(initial.name.place, fmt::format("{}(0) is given twice", primed));
    }
  }
}

/// An element's own value comes before that of its whole array.
std::optional<double> Resolver::fixed_value(const std::string& name) const {
  const Symbol& symbol = symbols_.at(name);
  const std::vector<int>& at = symbol.cell.at;
  const bool is_symmetric = symbol.prior != nullptr && is_lkj(*symbol.prior);
  const bool has_own_values = symbol.cell.grouping && sets_elements(fixed_, symbol.stem);
  for (const std::string& key :
       {name, is_symmetric ? subscripted(symbol.stem, {at.rbegin(), at.rend()}) : name, symbol.stem})
    if (const auto found = fixed_.find(key); found != fixed_.end() && !has_own_values) return found->second;
  return std::nullopt;
}

/// The labels of a parameter for each value of a column are checked once there are data.
void Resolver::check_fixed_names() const {
  std::vector<std::string> names;
  std::vector<std::string> grouped;
  for (const auto& [name, symbol] : symbols_) {
    if (symbol.prior == nullptr && (symbol.definition == nullptr || symbol.definition->arguments)) continue;
    names.insert(names.end(), {name, symbol.stem});
    if (symbol.prior != nullptr && symbol.cell.grouping) grouped.push_back(symbol.stem);
  }
  for (const auto& [name, value] : fixed_)
    if (std::ranges::count(names, name) + std::ranges::count(grouped, name.substr(0, name.find('['))) == 0)
      throw InputError(fmt::format("--set: {} has no parameter or constant '{}'{}", source_.name, name,
                                   suggestion(name, names)));
}

Element Resolver::element_of(const Symbol& symbol) const {
  if (!arrays_.contains(symbol.stem)) return {};
  Element element{symbol.stem, symbol.cell.grouping};
  for (const int at : symbol.cell.at) {
    element.dimensions.push_back(fmt::format("{}_dim_{}", symbol.stem, element.labels.size()));
    element.labels.push_back(std::to_string(at));
  }
  return element;
}

}  // namespace shoal
