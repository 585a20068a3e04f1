// The generated functions that an implicit method needs: the Jacobian, its tangent, and its factors.
#include <algorithm>
#include <ranges>

#include "host/model/code_writer.hpp"
#include "host/model/sparse_lu.hpp"

namespace shoal {
namespace {

/// A pivot with more updates than this reads them from a table, which keeps the compile time in bounds.
constexpr std::size_t most_written_updates = 16;

/// Factors shift I - J into w, with the reciprocal of each pivot, and gives the smallest pivot's size.
void write_factor(CodeWriter& code, const SparseLu& lu, const std::vector<SparseLu::Cell>& pattern) {
  std::string text = "    Real least = infinity();\n";
  for (const auto& [cell, slot] : lu.slots) {
    const auto entry = std::ranges::lower_bound(pattern, cell);
    const bool is_filled = entry == pattern.end() || *entry != cell;
    text += fmt::format("    w[{}] = {}{};\n", slot, cell.first == cell.second ? "shift" : "Real{}",
                        is_filled ? "" : fmt::format(" - linear[states + {}]", entry - pattern.begin()));
  }
  for (const SparseLu::Pivot& pivot : lu.pivots) {
    const int diagonal = lu.slots.at({pivot.at, pivot.at});
    text += fmt::format("    least = smaller(abs(w[{0}]), least);\n    w[{0}] = 1.0 / w[{0}];\n", diagonal);
    for (const int row : pivot.below)
      text += fmt::format("    w[{}] *= w[{}];\n", lu.slots.at({row, pivot.at}), diagonal);
    const auto updates = lu.updates(pivot);
    std::string table;
    for (const auto& [a, b, c] : updates) {
      if (updates.size() > most_written_updates) {
        table += fmt::format("{},{},{},", a, b, c);
      } else {
        text += fmt::format("    w[{}] -= w[{}] * w[{}];\n", a, b, c);
      }
    }
    if (!table.empty())
      text += fmt::format("    static const int table{0}[] = {{{1}}};\n    eliminate(w, table{0}, {2});\n",
                          pivot.at, table, updates.size());
  }
  code.add("static Real factor(Real shift, const Real* __restrict__ linear, Real* __restrict__ w)",
           text + "    return least;\n");
}

/// Solves L U x = b in place or, transposed, U' L' x = b.
void write_substitute(CodeWriter& code, const SparseLu& lu, bool is_transposed) {
  std::string text;
  const auto subtract = [&](int row, int column) {
    text += fmt::format("    x[{}] -= w[{}] * x[{}];\n", is_transposed ? column : row,
                        lu.slots.at({row, column}), is_transposed ? row : column);
  };
  const auto lower = [&](const SparseLu::Pivot& pivot) {
    for (const int row : pivot.below) subtract(row, pivot.at);
  };
  const auto upper = [&](const SparseLu::Pivot& pivot) {
    const std::string division =
        fmt::format("    x[{}] *= w[{}];\n", pivot.at, lu.slots.at({pivot.at, pivot.at}));
    if (is_transposed) text += division;
    for (const int column : pivot.right) subtract(pivot.at, column);
    if (!is_transposed) text += division;
  };
  for (const SparseLu::Pivot& pivot : lu.pivots) is_transposed ? upper(pivot) : lower(pivot);
  for (auto pivot = lu.pivots.rbegin(); pivot != lu.pivots.rend(); ++pivot)
    is_transposed ? lower(*pivot) : upper(*pivot);
  code.add(fmt::format("static void substitute{}(const Real* __restrict__ w, Real* __restrict__ x)",
                       is_transposed ? "_transposed" : ""),
           text);
}

}  // namespace

void write_linear_algebra(CodeWriter& code) {
  const auto states = static_cast<int>(code.states.size());
  std::vector<Expr> linear =
      directional(code.dynamics.slopes, {{code.graph.leaf(graph::Op::time)}, {code.graph.literal(1)}});
  code.add_count("uses_time", std::ranges::count(linear, code.zero) < states ? 1 : 0);
  std::vector<SparseLu::Cell> pattern;
  for (int i = 0; i < states; ++i) {
    for (int k = 0; k < states; ++k) {
      if (code.plan.by_state[i][k] == code.zero) continue;
      pattern.emplace_back(i, k);
      linear.push_back(code.plan.by_state[i][k]);
    }
  }

  const std::vector<Expr> bends = directional(linear, code.tangent_seeds());
  code.add("void bend(const Real* p, const Real* s, const Real* dq, Real* __restrict__ out) const",
           Assignments().fill("out", code.plan.directions.empty() ? std::vector<Expr>{} : bends),
           Level::bend);
  const auto for_each_bend = [&](const char* line) {
    std::string text;
    for (std::size_t n = 0; n < pattern.size(); ++n)
      if (bends[states + n] != code.zero)
        text += fmt::format(fmt::runtime(line), pattern[n].first, pattern[n].second, states + n);
    return text;
  };
  code.add("static void add_bend(const Real* bend, const Real* g, Real* __restrict__ sum)",
           for_each_bend("    sum[{0}] += bend[{2}] * g[{1}];\n"));
  code.add("void linearize(Real t, const Real* y, Real* __restrict__ linear, Real* __restrict__ p) const",
           Assignments().fill("linear", linear).fill("p", code.curvatures.nodes), Level::stage);

  const SparseLu lu(states, pattern);
  write_factor(code, lu, pattern);
  write_substitute(code, lu, false);
  if (code.plan.is_reverse) {
    write_substitute(code, lu, true);
    code.add("static void add_outer(const Real* w, const Real* g, Real* __restrict__ sum)",
             for_each_bend("    sum[{2}] += w[{0}] * g[{1}];\n"));
    code.add_adjoint("linear_adjoint", linear);
  }
  code.add_count("is_singular", code.is_singular ? 1 : 0);
  code.add_count("jacobian_entries", pattern.size());
  code.add_count("factor_entries", lu.slots.size());
  code.add_count("curvatures", code.curvatures.nodes.size());
}

}  // namespace shoal
