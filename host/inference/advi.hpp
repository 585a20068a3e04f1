// Automatic differentiation variational inference (Kucukelbir et al., 2017): the normal distribution, in
// coordinates without bounds, that has the highest evidence lower bound.
#pragma once

#include "host/inference/landscape.hpp"
#include "host/inference/mixture.hpp"

namespace shoal {

/// mean + factor z, for standard normal z. A mean-field factor is its diagonal alone, as one column.
struct Normal {
  Vector mean;
  Matrix factor;

  bool is_diagonal() const { return factor.cols() != mean.size() || mean.size() == 1; }
  /// A place for each row of z.
  Matrix places(const Matrix& z) const;
  Vector log_densities(const Matrix& z) const;
  Vector sds() const { return factor.rowwise().norm(); }
};

/// Antithetic pairs of standard draws, less those without a density, and what they show.
struct NormalProbe {
  Matrix z;
  Matrix gradients;
  double elbo;
};
NormalProbe probe_normal(const Normal& normal, const Landscape& landscape, Index pairs, Streams& streams);

struct Approximation {
  Normal normal;
  std::vector<double> elbo_trace;  ///< Each iteration's estimate.
  bool has_settled = false;
};

/// By Adam, on one in `batches` of the rows or series at each step. `scales` are the sizes of the
/// coordinates.
Approximation fit_normal_by_adam(const Landscape& landscape, const Vector& start, const Vector& scales,
                                 Family family, Index batches, Streams& streams, const Progress& progress);

/// `start` is a guess at the posterior's centre and shape.
Approximation fit_normal(const Landscape& landscape, const Component& start, Family family, Streams& streams,
                         const Progress& progress);

}  // namespace shoal
