#include "host/graph/interpreter.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "host/graph/algebra.hpp"

namespace shoal::graph {
namespace {

constexpr std::size_t tile = 128;
using Tile = std::array<double, tile>;

}  // namespace

std::vector<std::vector<double>> interpret(const std::vector<Expr>& roots, std::size_t points,
                                           const Leaves& leaves) {
  const std::vector<Expr> order = reachable(roots, [](Expr x) { return x->known.has_value(); });
  std::unordered_map<int, Tile> values;
  for (const Expr x : order) values[x.id()].fill(x->known.value_or(0));

  std::vector<std::vector<double>> result(roots.size(), std::vector<double>(points));
  for (std::size_t first = 0; first < points; first += tile) {
    const std::size_t count = std::min(tile, points - first);
    for (const Expr x : order) {
      if (x->known) continue;
      Tile& out = values[x.id()];
      if (x->operands.empty()) {
        const std::span<const double> leaf = leaves(x->op, x->number);
        for (std::size_t k = 0; k < count; ++k) out[k] = leaf[leaf.size() == 1 ? 0 : first + k];
        continue;
      }
      const auto operand = [&](std::size_t i) -> const Tile& {
        return values[x->operands[std::min(i, x->operands.size() - 1)].id()];
      };
      const Tile& a = operand(0);
      const Tile& b = operand(1);
      const Tile& c = operand(2);
      const auto evaluate = arithmetic(x->op).evaluate;
      for (std::size_t k = 0; k < count; ++k) out[k] = evaluate(a[k], b[k], c[k]);
    }
    for (std::size_t r = 0; r < roots.size(); ++r)
      std::copy_n(values[roots[r].id()].begin(), count, result[r].data() + first);
  }
  return result;
}

}  // namespace shoal::graph
