// Draws as they are saved, whatever made them.
#pragma once

#include "host/diagnostics/summary.hpp"
#include "host/inference/device_rows.hpp"

namespace shoal {

struct Draws {
  DrawShape shape;
  /// A row for each draw, chain after chain, and a column for each of Model::variables().
  Matrix variables;
  std::vector<VariableSummary> summary;
  /// What the method recorded of each draw, by name.
  std::vector<std::pair<std::string, Vector>> statistics;
};

}  // namespace shoal
