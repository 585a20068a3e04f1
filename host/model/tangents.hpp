// Which tangents a solve carries, and the partial derivatives that drive them.
#pragma once

#include "host/model/dynamics.hpp"

namespace shoal {

/// Whether a node has one value for a whole solve, which differs between chains.
bool is_chain_level(Expr x);

struct Tangents {
  using Matrix = std::vector<std::vector<Expr>>;

  /// The quantities that the states are differentiated by: those that enter the equations, or the
  /// parameters behind them if these are fewer.
  std::vector<Expr> directions;
  /// Whether their gradient is taken backwards. Then only the mixed tangent is carried, and only `by_state`
  /// is made.
  bool is_reverse = false;
  Matrix by_state;      ///< [i][k]: slope i by state k.
  Matrix by_direction;  ///< [i][j]: slope i by direction j.
  Matrix initial;       ///< [i][j]: initial value i by direction j.
  /// Each direction's weight in the one mixed tangent that error control watches.
  std::vector<Expr> mix;
};

/// Beyond `most_tangents` directions the gradient is taken backwards. A method without it has no reverse
/// mode.
Tangents plan_tangents(const Model& model, const Dynamics& dynamics, bool has_directions,
                       std::optional<std::size_t> most_tangents);

}  // namespace shoal
