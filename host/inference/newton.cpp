#include "host/inference/newton.hpp"

#include <Eigen/Eigenvalues>

#include "host/inference/streams.hpp"

namespace shoal {
namespace {

/// This far out, a bounded coordinate's value is its bound to 13 digits.
constexpr double distance_to_bound = 30;
constexpr Index dampings_at_once = 8;

/// What the precision of the gradients allows, with and without a solver's error in them.
struct Precision {
  double difference_step;  ///< Relative, as is the next.
  double tolerance;
  double least_curvature;  ///< Where each coordinate's own is 1.
  int most_iterations;
};
constexpr Precision of_formulas{1e-5, 1e-11, 1e-14, 5000};
constexpr Precision of_equations{1e-4, 1e-8, 1e-9, 200};

class Newton {
 public:
  Newton(const Landscape& landscape, const Vector& start, const Vector& typical, const Vector& scales)
      : landscape_(landscape),
        parameters_(landscape.target().model().parameters),
        precision_(landscape.target().model().states.empty() ? of_formulas : of_equations),
        typical_(typical),
        scales_(scales),
        free_(spread_indices(start.size(), start.size())),
        own_sds_(scales) {
    move_to(start);
  }

  Refined run() && {
    Refined result{.standings = std::vector(parameters_.size(), Refined::determined)};
    bool has_settled = false;
    for (int round = 0; round < 4 + std::ssize(parameters_) && std::isfinite(value_); ++round) {
      has_settled = free_.empty() || iterate();
      if (!examine_bounds(result.standings)) break;
    }
    result.place = place_;
    result.value = value_;
    result.noise = noise_;
    result.root = result.blind = Matrix(place_.size(), 0);
    if (free_.empty() || !std::isfinite(value_)) return result;
    if (has_settled) {
      classify(result);
    } else {
      Index farthest = 0;
      (place_ - typical_).cwiseQuotient(scales_)(free_).cwiseAbs().maxCoeff(&farthest);
      result.standings[free_[farthest]] = Refined::unsettled;
    }
    return result;
  }

 private:
  Heights around(const Matrix& steps) const {
    return landscape_.evaluate(steps.transpose().rowwise() + place_.transpose());
  }

  /// The value is taken at places that differ only by rounding, to learn its noise.
  void move_to(const Vector& place) {
    place_ = place;
    const Heights here = around(Matrix::NullaryExpr(place.size(), 8, [&](Index i, Index k) {
      return 1e-15 * place[i] * static_cast<double>((k * (2 * i + 1) + 4) % 8 - 4);
    }));
    value_ = here.values[0];
    gradient_ = here.gradients.row(0);
    const double solver_error = &precision_ == &of_equations ? landscape_.target().solver.rtol : 0;
    noise_ = (1e-15 + solver_error) * (1 + std::abs(value_));
    for (const double value : here.values)
      if (std::isfinite(value)) noise_ = std::max(noise_, 2 * std::abs(value - value_));
  }

  /// The scale on which a coordinate may matter nonlinearly.
  Vector sizes() const {
    return Vector::NullaryExpr(place_.size(), [&](Index i) {
      return parameters_[i].is_bounded() ? 1
                                         : std::max(std::abs(place_[i]), std::min(own_sds_[i], scales_[i]));
    });
  }

  /// The multiple of each direction that changes no coordinate by more than its size.
  Vector reaches() const {
    return (sizes().cwiseInverse().asDiagonal() * directions_).cwiseAbs().colwise().maxCoeff().cwiseInverse();
  }

  /// Minus the Hessian between the directions, by central differences of gradients. Differences along the
  /// last Hessian's own axes keep the errors of the steep directions out of the shallow ones.
  Matrix differences(double stretch) const {
    const Vector reach = reaches();
    const Vector near = (0.1 * curvatures_.cwiseAbs().cwiseSqrt().cwiseInverse()).cwiseMax(1e-10 * reach);
    const Vector lengths = stretch * near.cwiseMin(precision_.difference_step * reach);
    const Index count = lengths.size();
    Matrix steps(place_.size(), 2 * count);
    steps << directions_ * lengths.asDiagonal(), -directions_ * lengths.asDiagonal();
    const Heights heights = around(steps);
    if (!heights.values.allFinite()) return Matrix::Constant(count, count, NAN);
    const Matrix slopes = (2 * lengths).cwiseInverse().asDiagonal() *
                          (heights.gradients.bottomRows(count) - heights.gradients.topRows(count)) *
                          directions_;
    return 0.5 * (slopes + slopes.transpose());
  }

  /// Measures the Hessian, and takes its axes once each coordinate is scaled by its own curvature.
  bool measure() {
    const Matrix back = units_.cwiseInverse().asDiagonal() * axes_;
    const Matrix hessian = back * differences(1) * back.transpose();
    if (!hessian.allFinite()) return false;
    own_sds_(free_) = hessian.diagonal().cwiseAbs().cwiseSqrt().cwiseInverse();
    units_ = own_sds_.cwiseMin(1e3 * sizes())(free_);
    const Eigen::SelfAdjointEigenSolver<Matrix> parts(units_.asDiagonal() * hessian * units_.asDiagonal());
    set_axes(parts.eigenvectors(), parts.eigenvalues());
    return true;
  }

  void set_axes(const Matrix& axes, const Vector& curvatures) {
    axes_ = axes;
    curvatures_ = curvatures;
    directions_ = Matrix::Zero(place_.size(), axes.cols());
    directions_(free_, Eigen::all) = units_.asDiagonal() * axes;
  }

  /// Taking each curvature's size makes the step go uphill even near a saddle.
  Vector step(double damping) const {
    const Vector divisors = curvatures_.cwiseAbs().array() + damping + precision_.least_curvature;
    return directions_ * (directions_.transpose() * gradient_).cwiseQuotient(divisors);
  }

  /// Tries several dampings at once, and moves by the best. Gives the gain.
  double advance(double& damping) {
    Vector dampings =
        Vector::NullaryExpr(dampings_at_once, [&](Index k) { return damping * std::pow(4, k - 4); });
    dampings[0] = 0;
    Matrix steps(place_.size(), dampings_at_once);
    for (Index k = 0; k < dampings_at_once; ++k) steps.col(k) = step(dampings[k]);
    const Heights heights = around(steps);
    Vector gains = heights.values.array() - value_;
    // A gain that is lost in the value's noise still shows in the slopes at the two ends.
    for (Index k = 0; k < dampings_at_once; ++k)
      if (std::abs(gains[k]) <= noise_)
        gains[k] = 0.5 * (heights.gradients.row(k).transpose() + gradient_).dot(steps.col(k));
    Index best = 0;
    const double gain = gains.maxCoeff(&best);
    damping =
        gain > 0 ? std::max(dampings[std::max<Index>(best, 1)], precision_.least_curvature) : 4096 * damping;
    if (gain > 0) move_to(place_ + steps.col(best));
    return gain;
  }

  /// Returns whether nothing is left to gain.
  bool iterate() {
    const Index count = std::ssize(free_);
    units_ = sizes()(free_);
    set_axes(Matrix::Identity(count, count), Vector::Zero(count));
    if (!measure()) return false;
    double damping = 1e-4;
    for (int iteration = 0, idle = 0; iteration < precision_.most_iterations; ++iteration) {
      if (!measure()) return false;
      const double left = step(0).cwiseQuotient(sizes()).lpNorm<Eigen::Infinity>();
      double gain = advance(damping);
      while (!(gain > 0) && damping < 1e8) gain = advance(damping);
      idle = gain > noise_ ? 0 : idle + 1;
      if (!(gain > 0) || (idle > 0 && left < precision_.tolerance) || idle > precision_.most_iterations / 25)
        return true;
    }
    return false;
  }

  /// A bound is infinitely far off, and the ground towards it is level. So a coordinate that is no worse off
  /// at a bound is either held there or, if it is better off anywhere inside, moved back. Returns whether any
  /// was.
  bool examine_bounds(std::vector<Refined::Standing>& standings) {
    for (const Index i : free_) {
      if (!parameters_[i].is_bounded()) continue;
      const double side = parameters_[i].lower && parameters_[i].upper && place_[i] > 0 ? 1 : -1;
      Matrix steps = Matrix::Zero(place_.size(), 16);
      steps.row(i).setLinSpaced(0, typical_[i] - side - place_[i]);
      steps(i, 0) = side * distance_to_bound;
      const Vector gains = around(steps).values.array() - value_;
      const double tolerance = 1e-9 + 10 * noise_;
      if (!(std::abs(gains[0]) < tolerance)) continue;
      Index best = 0;
      if (gains.maxCoeff(&best) < tolerance) {
        if (gains.minCoeff() > -tolerance) continue;
        best = 0;
        standings[i] = Refined::at_bound;
        std::erase(free_, Index{i});
      }
      move_to(place_ + steps.col(best));
      return true;
    }
    return false;
  }

  /// A curvature is believed if differences four times as long give it too. Where it is not, a ridge falls
  /// away as the fourth power of the distance, if at all, and a kink more like the first.
  void classify(Refined& result) const {
    Vector near = differences(1).diagonal();
    Vector far = differences(4).diagonal();
    // In a narrow, curved valley even those differences climb the walls.
    for (double stretch = 0.25; stretch > 0.01 && &precision_ == &of_formulas; stretch /= 4) {
      const Vector nearer = differences(stretch).diagonal();
      const auto disagree = (far.array() > 1.3 * near.array()).eval();
      far = disagree.select(near, far);
      near = disagree.select(nearer, near);
    }
    const Vector reach = reaches();
    std::vector<Index> sound;
    std::vector<Index> blind;
    for (Index k = 0; k < near.size(); ++k) {
      const Vector shares = axes_.col(k).cwiseAbs();
      const bool is_level =
          (shares.array() * (own_sds_(free_).array() < 3e4 * sizes()(free_).array()).cast<double>())
              .maxCoeff() < 0.1;
      const bool is_sound =
          near[k] > 10 * precision_.least_curvature && std::abs(far[k] / near[k] - 1) < 0.3 && !is_level;
      (is_sound ? sound : blind).push_back(k);
      if (is_sound) continue;
      const Vector drops =
          value_ - around(directions_.col(k) * reach[k] * Vector{{0.01, -0.01, 0.02, -0.02}}.transpose())
                       .values.array();
      const bool is_kink =
          drops.minCoeff() > 1e-6 + 100 * noise_ && drops.tail(2).sum() < 8 * drops.head(2).sum();
      for (Index n = 0; n < shares.size(); ++n)
        if (shares[n] > 0.01 && result.standings[free_[n]] != Refined::unidentified)
          result.standings[free_[n]] = is_kink ? Refined::at_kink : Refined::unidentified;
    }
    result.root = directions_(Eigen::all, sound) * near(sound).cwiseSqrt().cwiseInverse().asDiagonal();
    result.blind = directions_(Eigen::all, blind);
  }

  const Landscape& landscape_;
  const std::vector<Parameter>& parameters_;
  const Precision& precision_;
  const Vector& typical_;
  const Vector& scales_;
  std::vector<Index> free_;
  Vector place_;
  double value_ = 0;
  double noise_ = 0;
  Vector gradient_;
  Vector own_sds_;     ///< Of each coordinate, with the others held fixed.
  Vector units_;       ///< Of each free coordinate.
  Matrix axes_;        ///< Orthonormal in those units.
  Matrix directions_;  ///< The axes, in all the coordinates.
  Vector curvatures_;
};

}  // namespace

Refined refine(const Landscape& landscape, const Vector& start, const Vector& typical, const Vector& scales) {
  return Newton(landscape, start, typical, scales).run();
}

}  // namespace shoal
