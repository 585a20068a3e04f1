// Small statistics of one sample.
#pragma once

#include <Eigen/Core>

#include <algorithm>
#include <cmath>

namespace shoal {

inline double variance(const Eigen::Ref<const Eigen::VectorXd>& x) {
  return (x.array() - x.mean()).square().sum() / static_cast<double>(x.size() - 1);
}

/// Eigen's exp stops short of 0, which would give weight to a point that has none.
inline Eigen::VectorXd exact_exp(const Eigen::VectorXd& x) {
  return (x.array() < -700).select(0, x.array().exp());
}

inline double log_sum_exp(const Eigen::Ref<const Eigen::VectorXd>& x) {
  const double top = x.maxCoeff();
  return std::isinf(top) ? top : top + std::log(exact_exp(x.array() - top).sum());
}

/// Weights that add up to 1.
inline Eigen::VectorXd normalised_weights(const Eigen::VectorXd& log_weights) {
  return exact_exp(log_weights.array() - log_sum_exp(log_weights));
}

/// The effective share of an importance sample.
inline double effective_share(const Eigen::VectorXd& log_weights) {
  return 1 / (normalised_weights(log_weights).squaredNorm() * static_cast<double>(log_weights.size()));
}

/// Linear interpolation between order statistics, as in R and NumPy. `sorted(k)` is the k-th smallest.
template <class Sorted>
double quantile_of_sorted(const Sorted& sorted, Eigen::Index count, double p) {
  const double place = p * static_cast<double>(count - 1);
  const auto below = static_cast<Eigen::Index>(place);
  const double low = sorted(below);
  const double high = sorted(std::min(below + 1, count - 1));
  return high == low ? low : low + (place - static_cast<double>(below)) * (high - low);
}

inline double quantile(Eigen::VectorXd x, double p) {
  const auto smallest = [&](Eigen::Index k) {
    std::nth_element(x.begin(), x.begin() + k, x.end());
    return x[k];
  };
  return quantile_of_sorted(smallest, x.size(), p);
}

}  // namespace shoal
