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

/// Only Tsit5 has a reverse mode. The other methods carry a tangent for each parameter, which a large model
/// cannot.
bool has_room_for_tangents(const Model& model);

/// `automatic` gives the explicit method. Throws InputError if the model does not suit the solver.
ModelCode generate_code(const Model& model, Task task = Task::evaluate, Solver solver = Solver::automatic,
                        bool has_given_rates = false);

}  // namespace shoal
