#include "host/inference/metric.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

#include "host/diagnostics/statistics.hpp"

namespace shoal {
namespace {

/// The ridge keeps duplicates among the points from making this singular.
Matrix second_moment(const Matrix& points) {
  Matrix moment = points.transpose() * points / static_cast<double>(points.rows());
  moment.diagonal() *= 1.001;
  return moment;
}

/// The rows without the largest 5%: one chain on a cliff must not shrink everyone's steps.
std::vector<Index> tame_rows(const Matrix& gradients) {
  const Vector norms = gradients.rowwise().squaredNorm();
  const double limit = quantile(norms.array().isNaN().select(HUGE_VAL, norms), 0.95);
  std::vector<Index> rows;
  for (Index k = 0; k < norms.size(); ++k)
    if (norms[k] <= limit) rows.push_back(k);
  return rows;
}

/// Works in the coordinates that `old` whitens, where the matrices are well conditioned.
Matrix refit_block(const Matrix& old, const Matrix& offsets, const Matrix& gradients) {
  const Matrix whitened = old.triangularView<Eigen::Lower>().solve(offsets.transpose()).transpose();
  Matrix covariance = second_moment(whitened);
  if (gradients.size() > 0) {
    const Matrix forces = gradients * old;
    const std::vector<Index> tame = tame_rows(forces);
    covariance = second_moment(whitened(tame, Eigen::all));
    // Where the density is flat between walls there is no gradient, and the spread alone must serve.
    Matrix precision = second_moment(forces(tame, Eigen::all));
    precision.diagonal() = precision.diagonal().cwiseMax(0.5 * covariance.diagonal().cwiseInverse());
    const Eigen::SelfAdjointEigenSolver<Matrix> parts(precision);
    const Matrix root = parts.operatorSqrt();
    const Matrix inverse_root = parts.operatorInverseSqrt();
    covariance = inverse_root *
                 Eigen::SelfAdjointEigenSolver<Matrix>(root * covariance * root).operatorSqrt() *
                 inverse_root;
  }
  const Eigen::LLT<Matrix> cholesky(covariance);
  const Matrix factor = old * cholesky.matrixL();
  return cholesky.info() == Eigen::Success && factor.allFinite() && factor.diagonal().minCoeff() > 0 ? factor
                                                                                                     : old;
}

}  // namespace

Metric Metric::diagonal(const Vector& scales) {
  Metric metric;
  for (const double scale : scales) metric.blocks_.emplace_back(Matrix::Constant(1, 1, scale));
  return metric;
}

Metric Metric::refitted(const Matrix& offsets, const Matrix& gradients, Index block_size) const {
  block_size = std::max<Index>(block_size, blocks_.front().rows());
  Metric metric;
  for (Index first = 0; first < offsets.cols(); first += block_size) {
    const Index size = std::min<Index>(block_size, offsets.cols() - first);
    const Matrix slopes = gradients.size() > 0 ? gradients.middleCols(first, size) : gradients.leftCols(0);
    Matrix block = factor_block(first, size);
    // The ridge limits how far one pass can move from the old metric.
    for (int pass = 0; pass < 2; ++pass) block = refit_block(block, offsets.middleCols(first, size), slopes);
    metric.blocks_.push_back(block);
  }
  return metric;
}

Metric Metric::with_border(const Matrix& offsets, const Matrix& gradients, const std::vector<Index>& sizes) {
  const Index border = sizes[0];
  const Index rest = offsets.cols() - border;
  Metric metric;
  metric.ties_ = Matrix::Zero(rest, border);
  const Matrix population = offsets.leftCols(border);
  const Eigen::LDLT<Matrix> moment(second_moment(population) * static_cast<double>(offsets.rows()));
  const Matrix by_population =
      rest > 0 ? Matrix(moment.solve(population.transpose() * offsets.rightCols(rest))) : Matrix();
  // A group's gradient is nearly linear in its own and the population's offsets, so it shows their tie with
  // far less noise than the offsets alone do.
  for (Index first = border, block = 1; block < std::ssize(sizes); first += sizes[block++]) {
    const Index size = sizes[block];
    Matrix slopes = by_population.middleCols(first - border, size);
    if (gradients.size() > 0) {
      const Matrix own = offsets.middleCols(first, size) - population * slopes;
      const auto pulls = gradients.middleCols(first, size);
      const Matrix precision = -(own.transpose() * own).ldlt().solve(own.transpose() * pulls);
      const Eigen::LLT<Matrix> cholesky(0.5 * (precision + precision.transpose()));
      if (cholesky.info() == Eigen::Success)
        slopes += cholesky.solve(moment.solve(population.transpose() * pulls).transpose()).transpose();
    }
    if (slopes.allFinite()) metric.ties_.middleRows(first - border, size) = slopes.transpose();
  }
  const Matrix residuals = metric.untied(offsets);
  Matrix forces = gradients;
  if (forces.size() > 0) forces.leftCols(border) += gradients.rightCols(rest) * metric.ties_;
  for (Index first = 0; const Index size : sizes) {
    const Matrix own = residuals.middleCols(first, size);
    const Matrix slopes = forces.size() > 0 ? Matrix(forces.middleCols(first, size)) : Matrix();
    Matrix block = (own.colwise().norm().array() / std::sqrt(own.rows())).max(1e-12).matrix().asDiagonal();
    for (int pass = 0; pass < 2; ++pass) block = refit_block(block, own, slopes);
    metric.blocks_.push_back(block);
    first += size;
  }
  return metric;
}

Matrix Metric::untied(Matrix offsets) const {
  if (border() > 0) offsets.rightCols(ties_.rows()) -= offsets.leftCols(border()) * ties_.transpose();
  return offsets;
}

Matrix Metric::factor_block(Index first, Index size) const {
  Matrix factor = Matrix::Zero(size, size);
  Index at = -first;
  for (const Matrix& block : blocks_) {
    if (at >= 0 && at < size) factor.block(at, at, block.rows(), block.rows()) = block;
    at += block.rows();
  }
  return factor;
}

Matrix Metric::factor() const {
  Matrix whole = factor_block(0, std::ssize(row_starts()) - 1);
  if (border() > 0) whole.bottomLeftCorner(ties_.rows(), border()) = ties_ * blocks_[0];
  return whole;
}

double Metric::widest_spread(const Matrix& offsets) const {
  const Matrix residuals = untied(offsets);
  double widest = 0;
  Index first = 0;
  for (const Matrix& block : blocks_) {
    const Matrix whitened = block.triangularView<Eigen::Lower>()
                                .solve(residuals.middleCols(first, block.rows()).transpose())
                                .transpose();
    widest = std::fmax(
        widest, Eigen::SelfAdjointEigenSolver<Matrix>(second_moment(whitened)).eigenvalues().maxCoeff());
    first += block.rows();
  }
  return std::sqrt(widest);
}

Vector Metric::conditional_scales() const {
  std::vector<double> scales;
  for (const Matrix& block : blocks_)
    scales.insert(scales.end(), block.diagonal().begin(), block.diagonal().end());
  return Vector::Map(scales.data(), std::ssize(scales));
}

std::vector<Index> Metric::row_starts() const {
  std::vector<Index> starts{0};
  for (const Matrix& block : blocks_)
    for (Index i = 0; i < block.rows(); ++i)
      starts.push_back(starts.back() + i + 1 + (&block == blocks_.data() ? 0 : border()));
  return starts;
}

std::vector<double> Metric::entries() const {
  std::vector<double> entries;
  const Matrix ties = border() > 0 ? Matrix(ties_ * blocks_[0]) : Matrix();
  Index row = -border();
  for (const Matrix& block : blocks_) {
    for (Index i = 0; i < block.rows(); ++i, ++row) {
      for (Index j = 0; j < border() && row >= 0; ++j) entries.push_back(ties(row, j));
      for (Index j = 0; j <= i; ++j) entries.push_back(block(i, j));
    }
  }
  return entries;
}

}  // namespace shoal
