// The kinds of node in an expression graph.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace shoal::graph {

enum class Op : std::uint8_t {
  // Leaves.
  literal,       ///< A number from a formula, compiled in.
  constant,      ///< A number from the user, passed to kernels as an argument.
  setting,       ///< A number that is the same for a whole segment, and known once there are data.
  slot_setting,  ///< Such a number that belongs to one parameter.
  position,      ///< A coordinate of the chain.
  column,
  time,  ///< Since the start.
  state,
  held,   ///< A value that changes only at events.
  cause,  ///< 1 where the event being taken has this cause.
  local,  ///< A value that the kernel passes to generated code.

  // Arithmetic, each with a row in operations.cpp and a rule in derivative.cpp.
  add,
  subtract,
  multiply,
  divide,
  negate,
  scale,
  product,
  pow,
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  sin,
  cos,
  tan,
  atan,
  tanh,
  erf,
  softplus,
  floor,
  abs,
  min,
  max,
  less,
  equal,
  finite,
  choose,
  stirling_error,
  stirling_error_slope,
  log_normal_cdf,
  log_gamma_p,
  log_gamma_q,
  log_beta_p,
  // Draws, which are never differentiated.
  normal_quantile,
  gamma_quantile,
  beta_quantile,
  next_uniform,
  log_gamma_draw,
  poisson_draw,
  binomial_draw,
};

struct Arithmetic {
  Op op;
  std::string_view code;  ///< C++ over lanes, with a {} for each operand.
  double (*evaluate)(double, double, double);

  std::string applied_to(std::vector<std::string> operands) const;
};

constexpr bool is_arithmetic(Op op) { return op >= Op::add; }
const Arithmetic& arithmetic(Op op);

}  // namespace shoal::graph
