// Computes expressions on the host, for many points at once: whatever depends only on data and constants,
// and the parameters and reports of draws.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "host/graph/graph.hpp"

namespace shoal::graph {

/// Gives a leaf's value at each point, or one value for them all.
using Leaves = std::function<std::span<const double>(Op op, int number)>;

/// result[r][p] is roots[r] at point p.
std::vector<std::vector<double>> interpret(const std::vector<Expr>& roots, std::size_t points,
                                           const Leaves& leaves);

}  // namespace shoal::graph
