// An equation with a closed form, written by hand as a step needs it.
#pragma once

#include "kernels/lanes.hpp"

namespace shoal::kernel {

/// y' = -p t y^2 with y(0) = 1 and p = 2, so y = 1 / (1 + t^2) and dy/dp = -t^2 y^2 / 2.
struct Known {
  static constexpr int states = 1;
  static constexpr int controlled = 1;
  static constexpr int partials = 2;

  static void slope(Real t, const Real* y, Real* f, Real* p) {
    f[0] = -2 * t * y[0] * y[0];
    p[0] = -4 * t * y[0];
    p[1] = -t * y[0] * y[0];
  }
  static void tangent_slope(int /*direction*/, const Real* p, const Real* s, Real* ds) {
    ds[0] = p[0] * s[0] + p[1];
  }
  static double exact(double t) { return 1 / (1 + t * t); }
  static double exact_tangent(double t) { return -0.5 * t * t * exact(t) * exact(t); }
};

}  // namespace shoal::kernel
