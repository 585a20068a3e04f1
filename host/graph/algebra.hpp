// Writing graph expressions as ordinary formulas.
#pragma once

#include "host/graph/graph.hpp"
#include "kernels/portable.hpp"

namespace shoal::graph {

inline Expr as_node(Graph& /*graph*/, Expr x) { return x; }
inline Expr as_node(Graph& graph, double x) { return graph.literal(x); }

/// A node whose first operand is an expression, and whose others may be numbers.
template <class... Rest>
Expr node(Op op, Expr first, Rest... rest) {
  return first.graph().make(op, {first, as_node(first.graph(), rest)...});
}

inline Expr operator-(Expr a) { return node(Op::negate, a); }
inline Expr operator+(Expr a, Expr b) { return node(Op::add, a, b); }
inline Expr operator-(Expr a, Expr b) { return node(Op::subtract, a, b); }
inline Expr operator*(Expr a, Expr b) { return node(Op::multiply, a, b); }
inline Expr operator/(Expr a, Expr b) { return node(Op::divide, a, b); }
inline Expr operator+(Expr a, double b) { return node(Op::add, a, b); }
inline Expr operator-(Expr a, double b) { return node(Op::subtract, a, b); }
inline Expr operator+(double a, Expr b) { return b + a; }
inline Expr operator-(double a, Expr b) { return b.graph().literal(a) - b; }
inline Expr operator*(double a, Expr b) { return b.graph().literal(a) * b; }
inline Expr operator/(double a, Expr b) { return b.graph().literal(a) / b; }

inline Expr exp(Expr x) { return node(Op::exp, x); }
inline Expr expm1(Expr x) { return node(Op::expm1, x); }
inline Expr log(Expr x) { return node(Op::log, x); }
inline Expr log1p(Expr x) { return node(Op::log1p, x); }
inline Expr abs(Expr x) { return node(Op::abs, x); }
inline Expr square(Expr x) { return x * x; }

/// factor * x, but 0 wherever the factor is 0, whatever x is.
inline Expr scale(Expr factor, Expr x) { return node(Op::scale, factor, x); }

inline Expr less(Expr a, Expr b) { return node(Op::less, a, b); }
inline Expr less(Expr a, double b) { return node(Op::less, a, b); }
inline Expr less(double a, Expr b) { return less(b.graph().literal(a), b); }
inline Expr is_finite(Expr x) { return node(Op::finite, x); }
inline Expr is_zero(Expr x) { return node(Op::equal, x, 0.0); }

template <class Yes, class No>
Expr choose(Expr condition, Yes yes, No no) {
  return node(Op::choose, condition, yes, no);
}

/// log(1 + exp(x)), without overflow.
inline Expr softplus(Expr x) { return node(Op::softplus, x); }
/// The limit on the exponent keeps the derivative from being 0 times infinity.
inline Expr inv_logit(Expr x) { return 1 / (1 + exp(node(Op::min, -x, 700.0))); }

/// log(1 - exp(x)), for x <= 0.
inline Expr log_complement(Expr x) { return choose(less(-0.7, x), log(-expm1(x)), log1p(-exp(x))); }

using kernel::half_log_two_pi;

inline Expr stirling_error(Expr x) { return node(Op::stirling_error, x); }
inline Expr log_gamma(Expr x) { return (x - 0.5) * log(x) - x + half_log_two_pi + stirling_error(x); }

/// log Γ(r + n) - log Γ(r) - n log r, in a form that does not cancel when r is large.
inline Expr log_rising_ratio(Expr r, Expr n) {
  return (r + n - 0.5) * log1p(n / r) - n + stirling_error(r + n) - stirling_error(r);
}

}  // namespace shoal::graph
