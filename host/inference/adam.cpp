// ADVI by Adam (Kingma and Ba, 2015), for what natural gradients do not suit: networks, whose posterior has
// no one curvature, and minibatches, whose noise does not vanish at the optimum.
#include "host/diagnostics/statistics.hpp"
#include "host/inference/advi.hpp"

namespace shoal {
namespace {

constexpr Index pairs_in_a_step = 4;
constexpr Index shortest_window = 200;
constexpr int most_windows = 120;
/// The rate falls by this factor whenever the ELBO has stopped rising, until it has fallen `cuts` times.
constexpr double first_adam_rate = 0.01;
constexpr double rate_cut = 0.3;
constexpr int cuts = 4;

class Adam {
 public:
  /// The change to make, in units of the rate.
  Eigen::ArrayXXd step(const Eigen::ArrayXXd& gradient) {
    if (steps_++ == 0) mean_ = square_ = 0 * gradient;
    mean_ += 0.1 * (gradient - mean_);
    square_ += 0.005 * (gradient.square() - square_);
    return std::sqrt(1 - std::pow(0.995, steps_)) / (1 - std::pow(0.9, steps_)) * mean_ /
           (square_.sqrt() + 1e-100);
  }

 private:
  Eigen::ArrayXXd mean_;
  Eigen::ArrayXXd square_;
  double steps_ = 0;
};

class AdamAscent {
 public:
  AdamAscent(const Landscape& landscape, const Vector& start, Vector scales, Family family, Streams& streams)
      : landscape_(landscape), streams_(streams), scales_(std::move(scales)), normal_{start, 0.01 * scales_} {
    if (family == Family::fullrank) normal_.factor = Matrix((0.01 * scales_).asDiagonal());
  }

  const Normal& normal() const { return normal_; }

  /// Gives the estimate of the ELBO before the step, or NaN if every draw failed.
  double step(double rate) {
    const auto [z, gradients, elbo] = probe_normal(normal_, landscape_, pairs_in_a_step, streams_);
    if (z.rows() == 0) {
      normal_.mean = last_valid_.size() > 0 ? last_valid_ : normal_.mean;
      normal_.factor *= 0.5;
      return NAN;
    }
    last_valid_ = normal_.mean;
    normal_.mean.array() +=
        rate * scales_.array() * by_mean_.step(gradients.colwise().mean().transpose()).col(0);
    move_factor(z, gradients, rate);
    return elbo;
  }

 private:
  /// The factor is multiplied by a stretch near the identity, which is in the approximation's own units.
  void move_factor(const Matrix& z, const Matrix& gradients, double rate) {
    if (normal_.is_diagonal()) {
      const Matrix residuals = gradients * normal_.factor.col(0).asDiagonal() + z;
      normal_.factor.array() *=
          (3 * rate * by_factor_.step(residuals.cwiseProduct(z).colwise().mean().transpose())).exp();
      return;
    }
    const Matrix residuals = gradients * normal_.factor + z;
    const Eigen::ArrayXXd change = rate * by_factor_.step(residuals.transpose() * z);
    Matrix stretch = (3 / std::sqrt(z.cols()) * change).matrix().triangularView<Eigen::Lower>();
    stretch.diagonal() = (3 * change.matrix().diagonal()).array().exp();
    normal_.factor = normal_.factor.triangularView<Eigen::Lower>() * stretch;
  }

  const Landscape& landscape_;
  Streams& streams_;
  Vector scales_;
  Normal normal_;
  Vector last_valid_;
  Adam by_mean_;
  Adam by_factor_;
};

}  // namespace

/// A window is whole passes through the data, so that the noise of its minibatches cancels in its mean ELBO.
Approximation fit_normal_by_adam(const Landscape& landscape, const Vector& start, const Vector& scales,
                                 Family family, Index batches, Streams& streams, const Progress& progress) {
  AdamAscent ascent(landscape, start, scales, family, streams);
  Approximation result;
  std::vector<Index> order = spread_indices(batches, batches);
  const Index window = round_up(shortest_window, batches);
  const double least_gain = 0.1 + 0.002 * static_cast<double>(landscape.target().schedule().observations());
  double best = -HUGE_VAL;
  for (int done = 0, cut = 0, stalls = 0; done < most_windows && cut < cuts; ++done) {
    progress("fitting", std::max(static_cast<double>(cut) / cuts, 1 - 30.0 / (30 + done)));
    result.normal = {0 * ascent.normal().mean, 0 * ascent.normal().factor};
    double sum = 0;
    double count = 0;
    for (Index step = 0; step < window; ++step) {
      if (step % batches == 0) streams.shuffle(order);
      landscape.target().minibatch = {batches, order[step % batches]};
      const double elbo =
          result.elbo_trace.emplace_back(ascent.step(first_adam_rate * std::pow(rate_cut, cut)));
      sum += std::isnan(elbo) ? 0 : elbo;
      count += std::isnan(elbo) ? 0 : 1;
      result.normal.mean += ascent.normal().mean / static_cast<double>(window);
      result.normal.factor += ascent.normal().factor / static_cast<double>(window);
    }
    const bool has_risen = sum / count > best + least_gain;
    best = has_risen ? sum / count : best;
    stalls = has_risen ? 0 : stalls + 1;
    if (stalls < (cut == 0 ? 4 : 2)) continue;
    stalls = 0;
    result.has_settled = ++cut == cuts;
  }
  landscape.target().minibatch = {};
  return result;
}

}  // namespace shoal
