// How each arithmetic node is written in kernels and computed on the host. Both use the kernels' functions.
#include "host/graph/operations.hpp"

#include <fmt/format.h>

#include <array>

#include "kernels/draws.hpp"

namespace shoal::graph {
namespace {

#define SHOAL_RULE(name, code, value)                                                                    \
  Arithmetic {                                                                                           \
    Op::name, code, [](double a, [[maybe_unused]] double b, [[maybe_unused]] double c) { return value; } \
  }
#define SHOAL_UNARY(name) SHOAL_RULE(name, #name "({})", kernel::name(a))
#define SHOAL_BINARY(name) SHOAL_RULE(name, #name "({}, {})", kernel::name(a, b))
#define SHOAL_TERNARY(name) SHOAL_RULE(name, #name "({}, {}, {})", kernel::name(a, b, c))

constexpr std::array table{
    SHOAL_RULE(add, "{} + {}", a + b),
    SHOAL_RULE(subtract, "{} - {}", a - b),
    SHOAL_RULE(multiply, "{} * {}", (a * b)),
    SHOAL_RULE(divide, "{} / {}", a / b),
    SHOAL_RULE(negate, "-{}", -a),
    SHOAL_BINARY(scale),
    SHOAL_BINARY(product),
    SHOAL_BINARY(pow),
    SHOAL_UNARY(sqrt),
    SHOAL_UNARY(exp),
    SHOAL_UNARY(expm1),
    SHOAL_UNARY(log),
    SHOAL_UNARY(log1p),
    SHOAL_UNARY(sin),
    SHOAL_UNARY(cos),
    SHOAL_UNARY(tan),
    SHOAL_UNARY(atan),
    SHOAL_UNARY(tanh),
    SHOAL_UNARY(erf),
    SHOAL_UNARY(softplus),
    SHOAL_UNARY(floor),
    SHOAL_UNARY(abs),
    SHOAL_BINARY(min),
    SHOAL_BINARY(max),
    SHOAL_BINARY(less),
    SHOAL_BINARY(equal),
    SHOAL_RULE(finite, "indicator(is_finite({}))", kernel::indicator(kernel::is_finite(a))),
    SHOAL_TERNARY(choose),
    SHOAL_UNARY(stirling_error),
    SHOAL_UNARY(stirling_error_slope),
    SHOAL_UNARY(log_normal_cdf),
    SHOAL_BINARY(log_gamma_p),
    SHOAL_BINARY(log_gamma_q),
    SHOAL_TERNARY(log_beta_p),
    SHOAL_UNARY(normal_quantile),
    SHOAL_TERNARY(gamma_quantile),
    SHOAL_TERNARY(beta_quantile),
    SHOAL_UNARY(next_uniform),
    SHOAL_BINARY(log_gamma_draw),
    SHOAL_BINARY(poisson_draw),
    SHOAL_TERNARY(binomial_draw),
};

constexpr std::size_t row_of(Op op) {
  return static_cast<std::size_t>(op) - static_cast<std::size_t>(Op::add);
}

static_assert(
    [] {
      for (std::size_t row = 0; row < table.size(); ++row)
        if (row_of(table[row].op) != row) return false;
      return true;
    }(),
    "the table must follow the order of Op");

}  // namespace

std::string Arithmetic::applied_to(std::vector<std::string> operands) const {
  operands.resize(3);
  return fmt::format(fmt::runtime(code), operands[0], operands[1], operands[2]);
}

const Arithmetic& arithmetic(Op op) { return table.at(row_of(op)); }

}  // namespace shoal::graph
