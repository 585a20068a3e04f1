// Many BFGS runs at once, sharing each launch.
#pragma once

#include "host/inference/bfgs.hpp"
#include "host/inference/landscape.hpp"

namespace shoal {

/// Where a run ended.
struct Summit {
  Index start;
  Vector place;
  double value;
  double steps;  ///< That the solver takes there.
  Matrix covariance;
  bool has_converged;
};

/// Climbs from each row of `starts`, and gives the summits, highest first. With `grow_span`, every other run
/// fits the earliest data first and doubles the time span, which finds an oscillator's true frequency.
std::vector<Summit> climb(const Landscape& landscape, const Matrix& starts, const Vector& scales,
                          bool grow_span, const Progress& progress, std::optional<int> evaluations = {});

}  // namespace shoal
