// Differentiation, forwards and in reverse: derivatives are more nodes in the same graph.
#pragma once

#include <vector>

#include "host/graph/graph.hpp"

namespace shoal::graph {

/// result[i][j] is the derivative of outputs[i] by inputs[j], with the other inputs held fixed. An input
/// may be any node, not only a leaf.
std::vector<std::vector<Expr>> jacobian(const std::vector<Expr>& outputs, const std::vector<Expr>& inputs);

/// Inputs, and how fast each one moves.
struct Seeds {
  std::vector<Expr> inputs;
  std::vector<Expr> tangents;

  Seeds& add(const std::vector<Expr>& more_inputs, const std::vector<Expr>& their_tangents);
};

/// How fast each of the outputs then moves.
std::vector<Expr> directional(const std::vector<Expr>& outputs, const Seeds& seeds);

/// The sum of weights[i] times the derivative of outputs[i], by each input. In reverse mode its size is
/// that of the outputs, however many the inputs are. A weight of 0 gives 0, even where a slope is not finite.
std::vector<Expr> gradient(const std::vector<Expr>& outputs, const std::vector<Expr>& weights,
                           const std::vector<Expr>& inputs, bool is_reverse);

/// The same in reverse mode, where the outputs are known to be finite, which spares most tests for zero.
std::vector<Expr> gradient_of_finite(const std::vector<Expr>& outputs, const std::vector<Expr>& weights,
                                     const std::vector<Expr>& inputs);

/// Whether a finite value of one of `roots` can have an infinite slope by what it depends `on`.
bool can_be_singular(const std::vector<Expr>& roots, unsigned on);

}  // namespace shoal::graph
