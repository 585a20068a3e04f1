// Writes expressions as C++ statements over lanes. No text of the user's reaches the code.
#pragma once

#include <string>

#include "host/graph/graph.hpp"

namespace shoal::graph {

/// `target = value`, or `target += value`.
struct Store {
  std::string target;
  Expr value;
  bool adds = false;
};

/// Names the nodes that a function does not compute itself, and gives "" for the others.
using Given = std::function<std::string(Expr)>;

/// The body of a function that makes these stores, in any order; so no value may read a target. A long body
/// that repeats itself, as over an array or a layer, is written as loops.
std::string emit(const std::vector<Store>& stores, const Given& given);

}  // namespace shoal::graph
