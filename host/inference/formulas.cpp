#include "host/inference/formulas.hpp"

#include <tbb/parallel_for.h>

namespace shoal {

std::vector<double> settings_for(const Schedule::Segment& segment, Coordinates coordinates) {
  std::vector<double> settings = segment.settings;
  settings[natural_scale] = coordinates == Coordinates::natural ? 1 : 0;
  settings[with_jacobian] = coordinates == Coordinates::unconstrained ? 1 : 0;
  return settings;
}

Matrix Formulas::operator()(const std::vector<Expr>& expressions, const Matrix& positions,
                            const Vector& local) const {
  const auto count = static_cast<std::size_t>(positions.rows());
  const graph::Leaves leaves = [&](graph::Op op, int number) {
    if (op == graph::Op::setting) return std::span(&settings[number], 1);
    if (op == graph::Op::slot_setting) {
      const Centring& centring = centrings[number / slot_settings];
      return std::span(number % slot_settings == slot_centring ? &centring.share : &centring.per_spread, 1);
    }
    return std::span(op == graph::Op::local ? local.data() : positions.col(number).data(), count);
  };
  constexpr Index at_once = 64;
  Matrix result(positions.rows(), std::ssize(expressions));
  const auto compute = [&](Index first) {
    const auto values = interpret(
        {expressions.begin() + first, expressions.begin() + std::min<Index>(first + at_once, result.cols())},
        count, leaves);
    for (Index k = 0; k < std::ssize(values); ++k)
      result.col(first + k) = Vector::Map(values[k].data(), result.rows());
  };
  result.cols() <= at_once ? compute(0) : tbb::parallel_for(Index{0}, Index{result.cols()}, at_once, compute);
  return result;
}

Matrix Formulas::variables(const Matrix& positions) const {
  std::vector<Expr> expressions;
  for (const Report& variable : model.variables()) expressions.push_back(variable.value);
  return (*this)(expressions, positions);
}

}  // namespace shoal
