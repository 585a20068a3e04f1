// Which models the symplectic solvers can take.
#pragma once

#include "host/model/model.hpp"

namespace shoal {

constexpr bool is_symplectic(Solver solver) { return solver == Solver::verlet || solver == Solver::kahanli6; }

/// Throws InputError unless every equation has the form x'' = a(t, positions).
void require_separable(const Model& model, Solver solver);

}  // namespace shoal
