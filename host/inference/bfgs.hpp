// BFGS as a state machine that asks for one evaluation at a time, so that many runs can share a launch.
#pragma once

#include <deque>

#include "host/inference/device_rows.hpp"

namespace shoal {

/// Above this there are no scouts, and no matrices of every pair of parameters.
constexpr Eigen::Index largest_dense_dimension = 200;

/// Climbs to a local maximum. Its line search brackets the weak Wolfe conditions, which copes with kinks,
/// and treats a failed evaluation as a step too far, so the best point is never a failure. Beyond
/// `largest_dense_dimension` it remembers only its latest moves.
class Bfgs {
 public:
  /// `scales` are the sizes of a first step. It stops once it expects to gain less than `tolerance`.
  Bfgs(Vector start, const Vector& scales, double tolerance, int most_evaluations);

  /// Where to evaluate next.
  Vector trial() const { return position_ + step_ * direction_; }
  /// `value` is -infinity if the evaluation failed.
  void report(double value, const Vector& gradient);

  bool is_done() const { return done_; }
  /// Whether it stopped for lack of anything more to gain.
  bool has_converged() const { return done_ && evaluations_left_ > 0 && std::isfinite(value_); }
  const Vector& position() const { return position_; }
  double value() const { return value_; }
  const Matrix& covariance() const { return covariance_; }

 private:
  void move(double value, const Vector& gradient);
  void begin_search();
  void forget();
  Vector times_covariance(Vector v) const;

  Vector position_;
  double value_ = -HUGE_VAL;
  Vector gradient_;
  Vector scales_;
  Matrix covariance_;                            ///< The estimate of the inverse of minus the Hessian.
  std::deque<std::pair<Vector, Vector>> moves_;  ///< In its place: steps, and the falls in the gradient.
  Vector direction_;
  double step_ = 0;
  double too_short_ = 0;
  double too_long_ = HUGE_VAL;
  double reach_ = 0.5;  ///< The longest first trial, in units of `scales`.
  double tolerance_;
  int evaluations_left_;
  int trials_ = 0;
  int small_gains_ = 0;
  bool is_fresh_ = true;
  bool done_ = false;
};

}  // namespace shoal
