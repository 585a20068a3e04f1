#include "host/graph/emitter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/graph/loops.hpp"

namespace shoal::graph {
namespace {

/// Up to this many operations, code that is written out runs faster and compiles soon enough.
constexpr std::size_t most_written_out = 600;

std::string literal_code(double value) {
  if (std::isnan(value)) return "not_a_number()";
  if (std::isinf(value)) return value > 0 ? "infinity()" : "(-infinity())";
  return fmt::format("splat({:.17e})", value);
}

/// Each store comes as soon as its value is known, which keeps few values alive at once.
std::string written_out(const std::vector<Store>& stores, Names names) {
  std::string code;
  const auto is_named = [&](Expr x) { return names.contains(x.id()); };
  for (const Store& store : stores) {
    for (const Expr x : reachable({store.value}, is_named)) {
      if (is_named(x)) continue;
      std::vector<std::string> operands;
      for (const Expr operand : x->operands) operands.push_back(names.at(operand.id()));
      const std::string name = names[x.id()] = fmt::format("v{}", names.size());
      code += fmt::format("    const Real {} = {};\n", name, arithmetic(x->op).applied_to(operands));
    }
    code += fmt::format("    {} {}= {};\n", store.target, store.adds ? "+" : "", names.at(store.value.id()));
  }
  return code;
}

}  // namespace

std::string emit(const std::vector<Store>& stores, const Given& given) {
  std::vector<Expr> roots(stores.size());
  std::ranges::transform(stores, roots.begin(), &Store::value);
  Names names;
  const std::vector<Expr> nodes = reachable(roots, [&](Expr x) {
    const std::string name = x->op == Op::literal ? literal_code(x->known.value_or(0)) : given(x);
    return !name.empty() && names.emplace(x.id(), name).second;
  });
  const std::size_t operations = nodes.size() - names.size() + stores.size();
  if (operations > most_written_out)
    if (std::string loops = as_loops(group_into_bodies(stores, nodes, names));
        std::cmp_less(2 * std::ranges::count(loops, '\n'), operations))
      return loops;
  return written_out(stores, std::move(names));
}

}  // namespace shoal::graph
