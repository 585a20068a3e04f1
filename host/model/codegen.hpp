// Writes the `Model` struct that the kernels are instantiated with.
#pragma once

#include <string>
#include <vector>

#include "host/model/model.hpp"

namespace shoal {

/// Which kernels are wanted: those of evaluate.hpp, or those of simulate.hpp, which carry no tangents.
enum class Task { evaluate, simulate };

/// The code holds only the model's structure. The host computes `constants` for each segment and `columns`
/// for each row, and passes them as arguments.
struct ModelCode {
  std::string source;
  std::vector<Expr> constants;
  std::vector<Expr> columns;
  std::vector<Expr> event_columns;
};

struct CodeOptions {
  Task task = Task::evaluate;
  Solver solver = Solver::automatic;  ///< `automatic` gives the explicit method.
  bool has_given_rates = false;       ///< Whether the data hold infusions.
  bool has_long_tape = false;  ///< Whether reverse mode has room for a whole solve, as on a CPU's lanes.
};

/// Throws InputError if the model does not suit the solver.
ModelCode generate_code(const Model& model, const CodeOptions& options = {});

}  // namespace shoal
