#include "host/model/correlated.hpp"

#include "host/graph/algebra.hpp"

namespace shoal {
namespace {

using CholeskyRows = std::vector<std::vector<Expr>>;

/// `start` less the products of two rows' entries, as far as the first goes.
Expr less_products(Expr start, const std::vector<Expr>& a, const std::vector<Expr>& b) {
  for (std::size_t k = 0; k < a.size(); ++k) start = start - a[k] * b[k];
  return start;
}

/// The entries of a row of the Cholesky factor that lie under the finished rows.
std::vector<Expr> row_under(const CholeskyRows& rows, const Entry& matrix, int row) {
  std::vector<Expr> entries;
  entries.reserve(rows.size() + 1);
  for (int k = 0; k < std::ssize(rows); ++k)
    entries.push_back(less_products(matrix(k, row), entries, rows[k]) / rows[k].back());
  return entries;
}

CholeskyRows cholesky(const Entry& matrix, int size) {
  CholeskyRows rows;
  for (int k = 0; k < size; ++k) {
    std::vector<Expr> row = row_under(rows, matrix, k);
    row.push_back(node(graph::Op::sqrt, less_products(matrix(k, k), row, row)));
    rows.push_back(std::move(row));
  }
  return rows;
}

/// A symmetric beta distribution, stretched between its first two arguments.
const Distribution& stretched_beta() {
  using Args = Distribution::Arguments;
  static const Distribution family{
      .name = "lkj",
      .arguments = {{"a"}, {"b"}, {"eta", Domain::positive}},
      .log_density =
          [](Expr x, Args a) {
            return distribution("beta").log_density((x - a[0]) / (a[1] - a[0]), {a[2], a[2]}) -
                   log(a[1] - a[0]);
          },
      .quantile =
          [](Expr p, Args a, bool upper) {
            return a[0] + (a[1] - a[0]) * distribution("beta").quantile(p, {a[2], a[2]}, upper);
          },
      .is_box = true};
  return family;
}

}  // namespace

Law lkj_conditional(Expr concentration, int size, int first, int second, const Entry& correlation) {
  CholeskyRows rows = cholesky(correlation, first + 1);
  const std::vector<Expr> own = rows.back();
  rows.pop_back();
  const std::vector<Expr> other = row_under(rows, correlation, second);
  const Expr centre = -less_products(concentration.graph().literal(0), other, own);
  const Expr reach =
      own.back() * node(graph::Op::sqrt, less_products(concentration.graph().literal(1), other, other));
  return {&stretched_beta(), {centre - reach, centre + reach, concentration + 0.5 * (size - 2 - first)}};
}

Law multinormal_conditional(const std::vector<Expr>& means, const std::vector<Expr>& scales,
                            const Entry& matrix, const std::vector<Expr>& earlier) {
  const std::size_t last = earlier.size();
  const CholeskyRows rows = cholesky(matrix, static_cast<int>(last + 1));
  std::vector<Expr> standard;
  for (std::size_t k = 0; k < last; ++k)
    standard.push_back(less_products((earlier[k] - means[k]) / scales[k], standard, rows[k]) /
                       rows[k].back());
  const Expr shift = less_products(means[0].graph().literal(0), standard, rows[last]);
  return {&distribution("normal"), {means[last] - scales[last] * shift, scales[last] * rows[last].back()}};
}

}  // namespace shoal
