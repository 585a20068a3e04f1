// Draws as they are saved, whatever made them.
#pragma once

#include "host/inference/draw_store.hpp"

namespace shoal {

struct Draws {
  DrawShape shape;
  DrawStore variables;  ///< A column for each of Model::variables().
  std::vector<VariableSummary> summary;
  /// What the method recorded of each draw, by name.
  std::vector<std::pair<std::string, Vector>> statistics;
};

}  // namespace shoal
