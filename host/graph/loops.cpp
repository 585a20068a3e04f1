#include "host/graph/loops.hpp"

#include <fmt/args.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace shoal::graph {
namespace {

constexpr int most_values_on_the_stack = 2048;

/// A kind of body, and how far each subscript moves from one turn of its loop to the next.
using Loop = std::pair<std::vector<std::string>, std::vector<int>>;

std::vector<int> moves(const Body& from, const Body& to) {
  std::vector<int> strides(from.subscripts.size());
  std::ranges::transform(to.subscripts, from.subscripts, strides.begin(), std::minus{});
  return strides;
}

/// Those between most neighbours, or none if the subscripts are irregular.
std::vector<int> usual_strides(const std::vector<const Body*>& alike) {
  std::map<std::vector<int>, std::size_t> counts;
  for (std::size_t k = 1; k < alike.size(); ++k)
    if (std::vector<int> strides = moves(*alike[k - 1], *alike[k]);
        ++counts[strides] > std::max<std::size_t>(1, alike.size() / 3))
      return strides;
  return std::vector<int>(alike[0]->subscripts.size());
}

/// One run: `at` points to its length and its first subscripts.
std::string run_code(const Loop& loop) {
  const auto& [lines, strides] = loop;
  fmt::dynamic_format_arg_store<fmt::format_context> subscripts;
  for (std::size_t k = 0; k < strides.size(); ++k)
    subscripts.push_back(strides[k] == 0 ? fmt::format("at[{}]", k + 1)
                                         : fmt::format("at[{}] + {} * i", k + 1, strides[k]));
  std::string before;
  std::string inside;
  std::string after;
  for (std::size_t k = 0; k < lines.size(); ++k) {
    const std::string line = fmt::vformat(lines[k], subscripts);
    const std::size_t adds = line.find(" += ");
    if (adds == std::string::npos || line.rfind("* i", adds) != std::string::npos) {
      inside += fmt::format("          {};\n", line);
      continue;
    }
    // A sum over the run stays in registers, two of which take turns so that additions overlap.
    before += fmt::format(" Real a{0}{{}}, b{0}{{}};", k);
    inside += fmt::format("          {{ const Real sum = a{0} + {1}; a{0} = b{0}; b{0} = sum; }}\n", k,
                          line.substr(adds + 4));
    after += fmt::format(" {} += a{} + b{};", line.substr(0, adds), k, k);
  }
  return fmt::format(
      "for (; runs > 0; --runs, at += {}) {{{}\n        SHOAL_ROLL for (Index i = 0; i < at[0]; ++i) {{\n{}  "
      "      }}{} }}",
      strides.size() + 1, before, inside, after);
}

}  // namespace

std::string as_loops(const Bodies& bodies) {
  std::map<std::pair<int, std::vector<std::string>>, std::vector<const Body*>> kinds;
  for (const Body& body : bodies.list) kinds[{body.stage, body.lines}].push_back(&body);
  std::map<Loop, int> cases;
  std::string code;
  std::vector<int> table;
  for (const auto& [kind, alike] : kinds) {
    const auto [entry, is_new] =
        cases.try_emplace({kind.second, usual_strides(alike)}, static_cast<int>(cases.size()));
    if (is_new) code += fmt::format("      case {}: {} break;\n", entry->second, run_code(entry->first));
    table.insert(table.end(), {entry->second, 0});
    const std::size_t runs = table.size() - 1;
    for (std::size_t k = 0, length = 0; k < alike.size(); ++k) {
      if (k == 0 || moves(*alike[k - 1], *alike[k]) != entry->first.second) {
        ++table[runs];
        length = table.size();
        table.push_back(0);
        table.insert(table.end(), alike[k]->subscripts.begin(), alike[k]->subscripts.end());
      }
      ++table[length];
    }
  }
  return fmt::format(R"(    {{
    static const int table[] = {{{}}};
    static const Scalar numbers[{}] = {{{:.17e}}};
    {};
    SHOAL_ROLL for (int i = 0; i < {}; ++i) v[i] = splat(0);
    SHOAL_ROLL for (const int* at = table; at < table + {};) {{
      const int loop = *at++;
      int runs = *at++;
      switch (loop) {{
{}      }}
    }}
    }}
)",
                     fmt::join(table, ","), bodies.numbers.size() + 1, fmt::join(bodies.numbers, ","),
                     fmt::format(fmt::runtime(bodies.values > most_values_on_the_stack ? "SHOAL_LARGE(v, {})"
                                                                                       : "Reals<{}> v"),
                                 bodies.values),
                     bodies.sums, table.size(), code);
}

}  // namespace shoal::graph
