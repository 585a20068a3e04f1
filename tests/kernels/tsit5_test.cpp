// The order of Tsit5's step, dense output, error estimate and tangents, on a problem with a known solution.
#include "kernels/ode/tsit5.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "kernels/ode/runge_kutta.hpp"
#include "tests/support/known_equation.hpp"

namespace shoal::kernel {
namespace {

struct LocalErrors {
  double step;
  double tangent;
  double dense;
  double estimate;
};

LocalErrors one_step(double h) {
  constexpr double t = 0.7;
  RungeKutta<Known, Tsit5> step{};
  step.y[0] = Known::exact(t);
  step.start({}, t);
  step.attempt({}, t, h);
  Reals<1> slopes[Tsit5::stages];
  Reals<1> tangent;
  step.replay({}, 0, h, {Known::exact_tangent(t)}, slopes, tangent);
  Reals<Tsit5::stages> weights;
  Reals<1> between;
  step.interpolate(0.3, h, weights, between);
  return {step.end[0] - Known::exact(t + h), tangent[0] - Known::exact_tangent(t + h),
          between[0] - Known::exact(t + 0.3 * h), h * step.error(0)};
}

/// A method of order n has a local error of order n + 1.
TEST(Tsit5, HasOrderFiveInValuesAndTangentsAndFourBetweenSteps) {
  const LocalErrors coarse = one_step(0.02);
  const LocalErrors fine = one_step(0.01);
  EXPECT_NEAR(std::log2(coarse.step / fine.step), 6, 0.4);
  EXPECT_NEAR(std::log2(coarse.tangent / fine.tangent), 6, 0.4);
  EXPECT_NEAR(std::log2(coarse.dense / fine.dense), 5, 0.4);
  EXPECT_NEAR(std::log2(coarse.estimate / fine.estimate), 5, 0.4);
}

}  // namespace
}  // namespace shoal::kernel
