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
  constexpr Index rows_at_once = 4096;
  constexpr Index columns_at_once = 64;
  Matrix result(positions.rows(), std::ssize(expressions));
  const Index down = round_up(result.rows(), rows_at_once) / rows_at_once;
  const auto compute = [&](Index block) {
    const Index row = block % down * rows_at_once;
    const Index column = block / down * columns_at_once;
    const Index count = std::min(rows_at_once, result.rows() - row);
    const graph::Leaves leaves = [&](graph::Op op, int number) {
      if (op == graph::Op::setting) return std::span(&settings[number], 1);
      if (op == graph::Op::slot_setting) {
        const Centring& centring = centrings[number / slot_settings];
        return std::span(number % slot_settings == slot_centring ? &centring.share : &centring.per_spread, 1);
      }
      return std::span((op == graph::Op::local ? local.data() : positions.col(number).data()) + row, count);
    };
    const auto values =
        interpret({expressions.begin() + column,
                   expressions.begin() + std::min<Index>(column + columns_at_once, result.cols())},
                  count, leaves);
    for (Index k = 0; k < std::ssize(values); ++k)
      result.col(column + k).segment(row, count) = Vector::Map(values[k].data(), count);
  };
  const Index blocks = down * round_up(result.cols(), columns_at_once) / columns_at_once;
  blocks == 1 ? compute(0) : tbb::parallel_for(Index{0}, blocks, compute);
  return result;
}

Matrix Formulas::variables(const Matrix& positions) const {
  std::vector<Expr> expressions;
  for (const Report& variable : model.variables()) expressions.push_back(variable.value);
  return (*this)(expressions, positions);
}

}  // namespace shoal
