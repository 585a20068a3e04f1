// Finds the loops in a long function. The graph has a node for each element of an array, so that derivatives,
// sparsity and events need no second form. Here the elements that are computed alike become one loop again.
#pragma once

#include <unordered_map>

#include "host/graph/emitter.hpp"

namespace shoal::graph {

/// The code of the nodes that a function is given, by their ids.
using Names = std::unordered_map<int, std::string>;

/// A few operations that belong together, such as those of one element, with their subscripts taken out.
struct Body {
  int stage = 0;  ///< It reads only what the bodies of earlier stages wrote.
  /// Statements in which {0}, {1}, ... stand for the subscripts.
  std::vector<std::string> lines;
  std::vector<int> subscripts;
};

/// Bodies pass values through an array `v`, which begins with the long sums, and read literals from
/// `numbers`.
struct Bodies {
  std::vector<Body> list;  ///< In the order in which their nodes were made.
  int sums = 0;
  int values = 0;
  std::vector<double> numbers;
};

/// `nodes` are all that the stores need, in evaluation order.
Bodies group_into_bodies(const std::vector<Store>& stores, const std::vector<Expr>& nodes,
                         const Names& names);

/// A loop for each kind of body, and a table of where its runs begin.
std::string as_loops(const Bodies& bodies);

}  // namespace shoal::graph
