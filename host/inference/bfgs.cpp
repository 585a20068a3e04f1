#include "host/inference/bfgs.hpp"

#include <algorithm>

namespace shoal {

Bfgs::Bfgs(Vector start, const Vector& scales, double tolerance, int most_evaluations)
    : position_(std::move(start)),
      scales_(scales),

      direction_(Vector::Zero(scales.size())),
      tolerance_(tolerance),
      evaluations_left_(most_evaluations) {
  forget();
}

void Bfgs::forget() {
  moves_.clear();
  if (scales_.size() <= largest_dense_dimension) covariance_ = scales_.cwiseAbs2().asDiagonal();
}

/// Without the matrix, by Nocedal's (1980) two loops.
Vector Bfgs::times_covariance(Vector v) const {
  if (covariance_.size() > 0) return covariance_ * v;
  std::vector<double> shares(moves_.size());
  for (std::size_t k = moves_.size(); k-- > 0;) {
    const auto& [s, y] = moves_[k];
    shares[k] = s.dot(v) / s.dot(y);
    v -= shares[k] * y;
  }
  v.array() *= scales_.array().square();
  if (!moves_.empty())
    v *= moves_.back().first.dot(moves_.back().second) /
         moves_.back().second.cwiseProduct(scales_).squaredNorm();
  for (std::size_t k = 0; k < moves_.size(); ++k) {
    const auto& [s, y] = moves_[k];
    v += (shares[k] - y.dot(v) / s.dot(y)) * s;
  }
  return v;
}

void Bfgs::report(double value, const Vector& gradient) {
  done_ = --evaluations_left_ == 0;
  if (gradient_.size() == 0) {
    value_ = value;
    gradient_ = gradient;
    if (!std::isfinite(value)) done_ = true;
    return begin_search();
  }
  ++trials_;
  const double slope = gradient_.dot(direction_);
  if (!(value > value_ + 1e-4 * step_ * slope)) {
    too_long_ = step_;
    const double peak =
        0.5 * slope * step_ / (value_ + slope * step_ - value);  // of the parabola, over step_
    step_ = too_short_ > 0 ? 0.5 * (too_short_ + step_) : step_ * (peak > 0.1 ? std::min(peak, 0.5) : 0.1);
    // What is left to gain along this line is lost in the solver's error.
    if (step_ * slope < 0.1 * tolerance_ || trials_ > 30) done_ = true;
  } else if (gradient.dot(direction_) > 0.9 * slope && trials_ < (std::isinf(too_long_) ? 20 : 4)) {
    too_short_ = step_;
    step_ = std::isinf(too_long_) ? 4 * step_ : 0.5 * (step_ + too_long_);
  } else {
    move(value, gradient);
  }
}

void Bfgs::move(double value, const Vector& gradient) {
  const Vector s = step_ * direction_;
  const Vector y = gradient_ - gradient;
  const double curvature = s.dot(y);
  if (curvature > 0 && covariance_.size() == 0) {
    constexpr std::size_t remembered = 20;
    moves_.emplace_back(s, y);
    if (moves_.size() > remembered) moves_.pop_front();
    is_fresh_ = false;
  } else if (curvature > 0) {
    const Vector hy = covariance_ * y;
    covariance_ += ((curvature + y.dot(hy)) / curvature * s - hy) * (s / curvature).transpose() -
                   (s / curvature) * hy.transpose();
    is_fresh_ = false;
  }
  reach_ = std::max(0.5, 2 * s.cwiseQuotient(scales_).lpNorm<Eigen::Infinity>());
  const double gain = value - value_;
  position_ += s;
  value_ = value;
  gradient_ = gradient;
  begin_search();
  small_gains_ = std::max(gain, 0.5 * gradient_.dot(direction_)) < tolerance_ ? small_gains_ + 1 : 0;
  if (small_gains_ == 2) done_ = true;
}

void Bfgs::begin_search() {
  direction_ = times_covariance(gradient_);
  if (!(gradient_.dot(direction_) > 0) || !direction_.allFinite()) {
    if (is_fresh_) done_ = true;
    forget();
    direction_ = times_covariance(gradient_);
    is_fresh_ = true;
  }
  step_ = std::min(1.0, reach_ / direction_.cwiseQuotient(scales_).lpNorm<Eigen::Infinity>());
  too_short_ = 0;
  too_long_ = HUGE_VAL;
  trials_ = 0;
}

}  // namespace shoal
