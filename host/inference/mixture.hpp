// Mixtures of Student-t distributions: the scouts' picture of the modes, and the proposal for jumps.
#pragma once

#include "host/inference/streams.hpp"

namespace shoal {

struct Component {
  double weight = 1;
  Vector mean;
  Matrix factor;  ///< The lower Cholesky factor of the scale matrix.
  int df = 8;     ///< Even.

  /// The squared Mahalanobis distance of each row.
  Vector distances(const Matrix& points) const;
  double log_determinant() const { return factor.diagonal().array().log().sum(); }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(weight, mean, factor, df);
  }
};

/// Degrees of freedom that keep a Student-t close enough to a normal in this many dimensions.
int jump_df(Index dimension);

struct Mixture {
  std::vector<Component> components;

  bool empty() const { return components.empty(); }

  /// Adds another mixture's components, with `share` as their total weight.
  void add(const Mixture& other, double share);

  /// log(weight * density) of each point (a row) under each component (a column).
  Matrix log_terms(const Matrix& points) const;
  Vector log_density(const Matrix& points) const;
  /// The component that each point most probably came from.
  std::vector<Index> assign(const Matrix& points) const;
  Matrix draw(Index count, Streams& streams) const;

  /// The table that the jump kernels read.
  std::vector<double> table() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(components);
  }
};

/// Fits `points` by EM, beginning with the components of `start` that have points and splitting one while
/// that pays. Each covariance is drawn a little towards the one it began as.
Mixture fit_mixture(const Matrix& points, const Mixture& start, Streams& streams);

}  // namespace shoal
