// Rodas5P's order and pivots, and the passing of stiff solves to it.
#include "kernels/ode/rodas5p.hpp"
#include "tests/support/known_equation.hpp"
#include "tests/support/solution.hpp"

namespace shoal::kernel {
namespace {

/// `Known`, with what an implicit step also needs.
struct Rational : Known {
  static constexpr int directions = 1, curvatures = 2;
  static constexpr int jacobian_entries = 1, factor_entries = 1, uses_time = 1, is_singular = 0;

  static void linearize(Real t, const Real* y, Real* linear, Real* p) {
    linear[0] = -2 * y[0] * y[0];
    linear[1] = -4 * t * y[0];
    p[0] = t;
    p[1] = y[0];
  }
  static void bend(const Real* p, const Real* s, const Real* /*dq*/, Real* out) {
    out[0] = -p[1] * (p[1] + 4 * s[0]);
    out[1] = -2 * p[0] * (p[1] + 2 * s[0]);
  }
  static void add_bend(const Real* bend, const Real* g, Real* sum) { sum[0] += bend[1] * g[0]; }
  static Real factor(Real shift, const Real* linear, Real* w) { return abs(w[0] = shift - linear[1]); }
  static void substitute(const Real* w, Real* x) { x[0] /= w[0]; }
  static void mix(Real* /*weights*/) {}
};

TEST(Rodas5P, HasOrderFiveInValuesAndTangents) {
  const auto errors = [](int steps) {
    Rosenbrock<Rational, Rodas5P> step{};
    step.y[0] = 1;
    step.start({}, 0);
    Reals<1> tangent{};
    for (int n = 0; n < steps; ++n) {
      step.attempt({}, 2.0 * n / steps, 2.0 / steps);
      Reals<1> increments[Rodas5P::stages];
      step.replay({}, 0, 2.0 / steps, {tangent[0]}, increments, tangent);
      step.commit(true);
    }
    return Eigen::Array2d{step.y[0] - 0.2, tangent[0] + 0.08};
  };
  const Eigen::Array2d ratios = errors(64) / errors(128);
  EXPECT_NEAR(std::log2(ratios[0]), 5, 0.3);
  EXPECT_NEAR(std::log2(ratios[1]), 5, 0.3);
}

}  // namespace
}  // namespace shoal::kernel

namespace shoal::testing {
namespace {

TEST(Stiff, AFastRelaxationIsRightBetweenSteps) {
  for (const double time : {0.37, 1.0, 7.7}) {
    const Solution y = solve("a ~ flat()\ny(0) = 0\ny' = -1e6 * (y - a * sin(t)) + a * cos(t)", time, {1});
    EXPECT_NEAR(y.value, std::sin(time), 2e-6);
    EXPECT_NEAR(y.gradient[0], std::sin(time), 2e-5);
  }
}

TEST(Stiff, AZeroPivotRejectsTheStep) {
  // The states are at rest, so the first step is a tenth of the span, and makes h gamma 1.
  const double span = 10 / kernel::Rodas5P{}.gamma;
  const Solution y = solve_rows("a ~ flat()\nx(0) = 3\nx' = x - 2 * y + a\ny(0) = 2\ny' = 3 * x - 4 * y - 1",
                                fmt::format("time,z\n{},", span), {1}, Solver::rodas5p);
  EXPECT_NEAR(y.value, 2, 1e-6);
  EXPECT_NEAR(y.gradient[0], 1.5, 1e-5);
}

TEST(Stiff, OnlyTheStiffLanesChangeMethodAndEachIsAsItWouldBeAlone) {
  Problem problem(
      "k ~ flat()\nx(0) = 1\nx' = -0.1 * x\ny(0) = 0\ny' = k * (x - y)\nobserve z ~ laplace(y, 1)",
      "time,z\n10,9\n");
  const Vector rates{{1, 1e7, 2, 1e3, 0.5, 1e9, 3, 30, 1e5}};
  const Points before = problem.target.evaluate(rates);
  ASSERT_TRUE(problem.target.notice_stiffness(rates, before.steps(), 0));
  const Points after = problem.target.evaluate(rates);
  for (Index k = 0; k < rates.size(); ++k) {
    const double exact = rates[k] / (rates[k] - 0.1) * (std::exp(-1) - std::exp(-10 * rates[k]));
    EXPECT_NEAR(after.log_likelihoods()[k], exact - 9 - std::log(2), 2e-6);
    EXPECT_LT(after.steps()[k], 400);
    EXPECT_EQ(after.cells.row(k), problem.target.evaluate(rates.row(k)).cells);
    EXPECT_EQ(after.cells.row(k) == before.cells.row(k), rates[k] < 100) << rates[k];
  }
}

TEST(Stiff, ALongOscillationIsNotMistakenForIt) {
  Problem problem("w ~ flat()\nx(0) = 1\nx'(0) = 0\nx'' = -w^2 * x\nobserve z ~ normal(x, 1)",
                  "time,z\n1,0\n");
  EXPECT_GT(problem.at({1000}).steps()[0], 1000);
  EXPECT_FALSE(problem.target.is_stiff());
}

TEST(Stiff, GradientsOfARolledModelWithDenseFactorsMatchDifferences) {
  std::string model = "observe z ~ normal(x1 + x7, 0.1)\ntotal = x1";
  for (int n = 2; n <= 10; ++n) model += fmt::format(" + x{}^2 / {}", n, n);
  for (int n = 1; n <= 10; ++n)
    model += fmt::format(
        "\nk{0} ~ flat()\nx{0}(0) = 1 / k{0}\nx{0}' = {1} * (cos(t) - k{0} * x{0} * (1 + total^2))", n,
        n % 2 == 0 ? 1e4 : 1);
  Problem problem(model, "time,z\n1,0.4\n2.5,0\n", Coordinates::natural, cpu(), Solver::rodas5p);
  problem.target.solver = {1e-10, 1e-13, largest_step_budget};
  expect_gradients_match_differences(problem.target, Vector::LinSpaced(10, 0.8, 2), 1e-5);
}

}  // namespace
}  // namespace shoal::testing
