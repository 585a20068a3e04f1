// Writes the `Model` struct that the kernels are instantiated with.
#pragma once

#include <string>
#include <vector>

#include "host/model/model.hpp"

namespace shoal {

/// The code holds only the model's structure. The host computes `constants` for each segment and `columns`
/// for each row, and passes them as arguments.
struct ModelCode {
  std::string source;
  std::vector<Expr> constants;
  std::vector<Expr> columns;
  /// For each row: every observation's log-likelihood, then the states, then the reports that vary.
  std::size_t outputs = 0;
};

ModelCode generate_code(const Model& model);

}  // namespace shoal
