#include "host/inference/advi.hpp"

namespace shoal {
namespace {

constexpr int first_window = 6;
constexpr int longest_window = 4096;
constexpr double first_rate = 0.6;
/// The symmetrised divergence, for each coordinate, between two windows' averages at which the fit stops. It
/// is that of a shift by 0.05 sd.
constexpr double settled_divergence = 0.0025;

/// Twice the Kullback-Leibler divergence, to second order.
double divergence(const Normal& a, const Normal& b) {
  if (a.is_diagonal())
    return (b.mean - a.mean).cwiseQuotient(a.factor).squaredNorm() +
           2 * (b.factor - a.factor).cwiseQuotient(a.factor).squaredNorm();
  const auto lower = a.factor.triangularView<Eigen::Lower>();
  const Matrix change = lower.solve(b.factor - a.factor);
  return lower.solve(b.mean - a.mean).squaredNorm() + change.squaredNorm() + change.diagonal().squaredNorm();
}

/// `change`, shortened if it is longer than `most`.
Matrix limited(const Matrix& change, double most) { return change / std::max(1.0, change.norm() / most); }

class Ascent {
 public:
  Ascent(const Landscape& landscape, const Component& start, Family family, Streams& streams)
      : landscape_(landscape), streams_(streams), guess_(start.factor), normal_{start.mean, start.factor} {
    const Index dimension = start.mean.size();
    if (family == Family::meanfield)
      normal_.factor = guess_.triangularView<Eigen::Lower>()
                           .solve(Matrix::Identity(dimension, dimension))
                           .colwise()
                           .norm()
                           .cwiseInverse()
                           .transpose();
    pairs_ = family == Family::meanfield ? 32 : round_up(std::max<Index>(32, 2 * dimension), 8);
  }

  const Normal& normal() const { return normal_; }

  /// One step along the natural gradient. Gives the estimate of the ELBO before it.
  double step(double rate) {
    const auto [z, gradients, elbo] = probe_normal(normal_, landscape_, pairs_, streams_);
    if (z.rows() < pairs_) {
      normal_.factor *= 0.5;
      return NAN;
    }
    normal_.is_diagonal() ? move_mean_field(z, gradients, rate) : move_full_rank(z, gradients, rate);
    return elbo;
  }

 private:
  /// Sticking the landing (Roeder et al., 2017): log q is differentiated only through the draw, so these
  /// residuals, and with them all noise, vanish where the approximation is exact.
  void move_full_rank(const Matrix& z, const Matrix& gradients, double rate) {
    const Matrix residuals = gradients * normal_.factor + z;
    const Matrix moment = residuals.transpose() * z / static_cast<double>(z.rows());
    Matrix stretch = limited(0.5 * rate * (moment + moment.transpose()), 1).triangularView<Eigen::Lower>();
    stretch.diagonal() = (0.5 * stretch.diagonal()).array().exp();
    normal_.mean += normal_.factor * limited(rate * residuals.colwise().mean().transpose(), 2);
    normal_.factor = normal_.factor * stretch;
  }

  /// The mean moves in the metric of the first guess, since a diagonal one would creep along a ridge.
  void move_mean_field(const Matrix& z, const Matrix& gradients, double rate) {
    const Matrix residuals = gradients * normal_.factor.col(0).asDiagonal() + z;
    const Vector slope = residuals.colwise().mean().transpose().cwiseQuotient(normal_.factor);
    normal_.mean += guess_ * limited(rate * guess_.transpose() * slope, 2);
    normal_.factor.array() *= (0.5 * rate * residuals.cwiseProduct(z).colwise().mean().transpose())
                                  .array()
                                  .min(0.5)
                                  .max(-0.5)
                                  .exp();
  }

  const Landscape& landscape_;
  Streams& streams_;
  Matrix guess_;
  Normal normal_;
  Index pairs_;
};

}  // namespace

Matrix Normal::places(const Matrix& z) const {
  const Matrix offsets =
      is_diagonal() ? Matrix(z * factor.col(0).asDiagonal()) : Matrix(z * factor.transpose());
  return offsets.rowwise() + mean.transpose();
}

Vector Normal::log_densities(const Matrix& z) const {
  const double log_determinant =
      (is_diagonal() ? Vector(factor) : Vector(factor.diagonal())).array().log().sum();
  return -0.5 * z.rowwise().squaredNorm().array() - log_determinant -
         kernel::half_log_two_pi * static_cast<double>(mean.size());
}

NormalProbe probe_normal(const Normal& normal, const Landscape& landscape, Index pairs, Streams& streams) {
  const Matrix half = streams.normals(pairs * normal.mean.size()).reshaped(pairs, normal.mean.size());
  const Matrix all = (Matrix(2 * pairs, half.cols()) << half, -half).finished();
  const Heights heights = landscape.evaluate(normal.places(all));
  std::vector<Index> valid;
  for (Index k = 0; k < all.rows(); ++k)
    if (std::isfinite(heights.values[k])) valid.push_back(k);
  const Matrix z = all(valid, Eigen::all);
  return {z, heights.gradients(valid, Eigen::all),
          valid.empty() ? NAN : (heights.values(valid) - normal.log_densities(z)).mean()};
}

/// The iterates are averaged over windows that double in length as the rate falls. The fit stops when two
/// averages agree, which does not depend on the density's constant as a test of the ELBO's change would.
Approximation fit_normal(const Landscape& landscape, const Component& start, Family family, Streams& streams,
                         const Progress& progress) {
  Ascent ascent(landscape, start, family, streams);
  Approximation result{ascent.normal()};
  for (int window = first_window; window <= longest_window && !result.has_settled; window *= 2) {
    Normal average{0 * result.normal.mean, 0 * result.normal.factor};
    for (int iteration = 0; iteration < window; ++iteration) {
      if (progress) progress("fitting", 1 - static_cast<double>(first_window) / (window + iteration));
      result.elbo_trace.push_back(
          ascent.step(first_rate * std::sqrt(static_cast<double>(first_window) / window)));
      average.mean += ascent.normal().mean / window;
      average.factor += ascent.normal().factor / window;
    }
    result.has_settled =
        window > first_window &&
        divergence(result.normal, average) < settled_divergence * static_cast<double>(average.mean.size());
    result.normal = average;
  }
  return result;
}

}  // namespace shoal
