// The metric that shapes HMC's and the random walk's steps, and its estimate from the chains.
#pragma once

#include "host/inference/device_rows.hpp"

namespace shoal {

/// A block-diagonal covariance, held as the Cholesky factor of each block. One block is a dense metric, and
/// blocks of one coordinate are a diagonal metric.
class Metric {
 public:
  Metric() = default;
  static Metric diagonal(const Vector& scales);

  /// The covariance Σ with Σ Cg Σ = Cx, where Cx and Cg are the second moments of `offsets` and `gradients`
  /// (a point in each row). It is exact for a normal however few the points, and a compromise between the
  /// widest and narrowest parts of anything else. Without gradients it is Cx. Blocks have `block_size`
  /// coordinates, and no fewer than this metric's.
  Metric refitted(const Matrix& offsets, const Matrix& gradients, Index block_size) const;

  /// The same for a population's parameters, which are the first block, and groups that are independent given
  /// those. Each group's mean is linear in them. `sizes` are those of the blocks.
  static Metric with_border(const Matrix& offsets, const Matrix& gradients, const std::vector<Index>& sizes);

  Index border() const { return ties_.cols(); }
  double log_determinant() const { return conditional_scales().array().log().sum(); }

  /// The whole lower-triangular factor.
  Matrix factor() const;

  /// How many times wider than this metric the points are, in their widest direction.
  double widest_spread(const Matrix& offsets) const;

  /// The factor's diagonal: each coordinate's sd when the earlier ones are held fixed.
  Vector conditional_scales() const;

  /// The two tables of kernel::MetricFactor.
  std::vector<Index> row_starts() const;
  std::vector<double> entries() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(blocks_, ties_);
  }

 private:
  /// Offsets less what the border explains of them.
  Matrix untied(Matrix offsets) const;
  Matrix factor_block(Index first, Index size) const;

  std::vector<Matrix> blocks_;
  Matrix ties_;  ///< The slope of each later coordinate's mean by those of the first block, or empty.
};

}  // namespace shoal
