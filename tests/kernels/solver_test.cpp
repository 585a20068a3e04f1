// Faults that ODE likelihoods are known for. Each must come out right with default settings.
#include "tests/support/solution.hpp"

namespace shoal::testing {
namespace {

TEST(Solver, ErrorControlSeesTangentsWhenTheStatesStandStill) {
  EXPECT_NEAR(solve("E ~ normal(0, 1)\ny(0) = 1\ny' = 2 * (1 + E) - 2 * y", 24, {0}).gradient[0], 1, 1e-4);
  EXPECT_NEAR(solve("E ~ lognormal(0, 1)\ny(0) = 1\ny' = 2 * (1 + E) - 2 * y", 24, {1e-12}).gradient[0], 1,
              1e-4);
}

TEST(Solver, GrowthFromATinyStartIsAccurateInAnyUnits) {
  for (const double unit : {1.0, 1e-12, 1e6}) {
    const Solution y = solve(
        fmt::format("r ~ flat()\nK = {}\ny(0) = 1e-7 * K\ny' = r * y * (1 - y / K)", unit), 16, {1}, unit);
    const double exact = 1 / (1 + (1e7 - 1) * std::exp(-16));
    EXPECT_NEAR(y.value / unit, exact, 2e-5);
    EXPECT_NEAR(y.gradient[0] / unit, 16 * exact * (1 - exact), 5e-4);
  }
}

TEST(Solver, AStateThatStartsAtZeroIsAccurateBesideAHugeOne) {
  const Solution y =
      solve("k ~ flat()\nx(0) = 1e9\nx' = -0.01 * x\ny(0) = 0\ny' = 1e-21 * x - k * y", 0.5, {5}, 1e-12);
  EXPECT_NEAR(y.value * 1e12, (std::exp(-0.005) - std::exp(-2.5)) / 4.99, 1e-6);
}

TEST(Solver, ALongChainOfEmptyCompartmentsIsCheap) {
  std::string model = "k ~ flat()\nx0(0) = 1\nx0' = -k * x0\ny = x12\nobserve z ~ normal(y, 1)\n";
  for (int n = 1; n <= 12; ++n) model += fmt::format("x{0}(0) = 0\nx{0}' = k * (x{1} - x{0})\n", n, n - 1);
  Problem problem(model, "time,z\n10,0\n");
  const Points point = problem.at({1});
  const double exact = std::exp(12 * std::log(10) - 10 - std::lgamma(13));
  EXPECT_NEAR(point.likelihood_gradients()(0, 0), -exact * exact * 2, 1e-6);
  EXPECT_LT(point.steps()[0], 150);
}

TEST(Solver, ALognormalObservationIsAccurateAfterLongDecay) {
  const Points point =
      Problem("k ~ flat()\ny(0) = 1\ny' = -k * y\nobserve y ~ lognormal(log(y), 1)", "time,y\n40,1e-17\n")
          .at({1});
  EXPECT_NEAR(point.likelihood_gradients()(0, 0), -40 * (std::log(1e-17) + 40), 0.01);
}

TEST(Solver, AnEmptiedGutNoLongerLimitsTheSteps) {
  const std::string model = "a, k ~ flat()\ng(0) = 1\ng' = -a * g\ny(0) = 0\ny' = a * g - k * y";
  const Solution y = solve(model, 100, {50, 0.02});
  EXPECT_NEAR(y.value, 50 / 49.98 * std::exp(-2), 1e-6);
  EXPECT_NEAR(y.gradient[0], -0.02 / 49.98 / 49.98 * std::exp(-2), 1e-9);
  Problem problem(model + "\nobserve z ~ normal(y, 1)", "time,z\n100,0\n", Coordinates::natural, cpu(),
                  Solver::tsit5);
  EXPECT_LT(problem.at({50, 0.02}).steps()[0], 80);
}

TEST(Solver, APowerOrRootOfAStateThatStartsAtZeroHasAGradient) {
  for (const double n : {0.5, 1.0, 2.5}) {
    const Solution y = solve("n ~ flat()\nx(0) = 0\nx' = 1\ny(0) = 0\ny' = x^n", 1, {n});
    EXPECT_NEAR(y.value, 1 / (n + 1), 1e-5);
    EXPECT_NEAR(y.gradient[0], -1 / (n + 1) / (n + 1), 1e-4);
  }
  EXPECT_NEAR(solve("a ~ flat()\nx(0) = 0\nx' = a\ny(0) = 0\ny' = sqrt(x)", 1, {4}).gradient[0], 1.0 / 6,
              1e-4);
}

TEST(Solver, ARootObservedAtTheStartHasAGradient) {
  Problem problem("a ~ flat()\nx(0) = 0\nx' = a\nobserve z ~ normal(sqrt(x), 1)",
                  "time,z\n0,1\n0.001,0\n1,1\n");
  EXPECT_NEAR(problem.at({4}).likelihood_gradients()(0, 0), -0.0005 - 0.25, 1e-9);
}

TEST(Solver, ATrialStepThatGivesNaNIsRejected) {
  // Long steps overshoot below zero, where the root has no value.
  EXPECT_NEAR(solve("k ~ flat()\ny(0) = 1\ny' = -k * sqrt(y)", 1.999, {1}).value, 0.0005 * 0.0005, 2e-8);
}

TEST(Solver, ASmoothPulseAfterALongQuietIsNotSteppedOver) {
  EXPECT_NEAR(solve("a ~ flat()\ny(0) = 1\ny' = a * exp(-(t - 70)^2 / 0.5)", 100, {1}).gradient[0],
              std::sqrt(M_PI / 2), 1e-4);
}

TEST(Solver, AStateThatIsOnlyRoundingNoiseDoesNotStallIt) {
  const std::string model =
      "k ~ flat()\nx(0) = 1 / k\nx' = 1 - k * x + 1e-16 * sin(t)\ny(0) = 0\ny' = 3 * x - 3 / k - y";
  EXPECT_NEAR(solve(model, 50, {0.7}).value, 0, 1e-6);
}

TEST(Solver, RowsAreFreeHoweverManyOrClose) {
  std::string data = "time,z\n1,0\n1.0000000000000002,0\n";
  double squares = 2 * std::exp(-2);
  for (int row = 1; row <= 10000; ++row) {
    data += fmt::format("{},0\n", row / 2000.0);
    squares += std::exp(-row / 1000.0);
  }
  const Points point = Problem("k ~ flat()\ny(0) = 1\ny' = -k * y\nobserve z ~ normal(y, 1)", data).at({1});
  EXPECT_NEAR(point.log_likelihoods()[0], -0.5 * squares - 5001 * std::log(2 * M_PI), 1e-3);
  EXPECT_LT(point.steps()[0], 30);
}

TEST(Solver, ARunawayOscillationOrABlowUpEndsInACountedStatus) {
  Problem problem("k, b ~ flat()\ny(0) = 1\ny' = k * cos(k * t) + b * y^2\nobserve z ~ normal(y, 1)",
                  "time,z\n10,0\n");
  EXPECT_EQ(problem.at({1e9, 0}).status(0), kernel::too_many_steps);
  EXPECT_EQ(problem.at({1e9, 0}).steps()[0], largest_step_budget);
  EXPECT_EQ(problem.at({0, 1}).status(0), kernel::step_underflow);
  EXPECT_EQ(problem.at({NAN, 1}).status(0), kernel::step_underflow);
  EXPECT_LT(problem.at({NAN, 1}).steps()[0], 50);
}

TEST(Solver, ACountsMeanJustBelowZeroIsNoiseButOneWellBelowIsReported) {
  for (const char* law : {"poisson(y)", "negbinomial(mean = y, size = 3)", "binomial(5, y)"}) {
    Problem problem(fmt::format("a ~ flat()\ny(0) = a\ny' = 0\nobserve z ~ {}", law), "time,z\n1,0\n");
    EXPECT_TRUE(problem.at({-1e-12}).is_valid(0)) << law;
    EXPECT_NEAR(problem.at({-1e-12}).log_likelihoods()[0], 0, 1e-10) << law;
    EXPECT_EQ(problem.at({-0.01}).status(0), kernel::undefined_density) << law;
  }
}

TEST(Solver, SecondOrderEquationsAndDerivativesInExpressions) {
  const Solution y =
      solve("w, v ~ flat()\nx(0) = 0\nx'(0) = v\nx'' = -w^2 * x\nu(0) = 2 + x(0)\nu' = x\ny = x' + u'", 3,
            {2, 0.5});
  EXPECT_NEAR(y.value, 0.5 * std::cos(6) + 0.25 * std::sin(6), 1e-5);
  EXPECT_NEAR(y.gradient[1], std::cos(6) + 0.5 * std::sin(6), 1e-5);
}

TEST(Solver, GradientsOfARolledModelMatchDifferences) {
  std::string model = "s ~ flat()\nx0 = sin(t)\nobserve z ~ student_t(4, x10 * s + x3, s)\n";
  for (int n = 1; n <= 10; ++n)
    model +=
        fmt::format("k{0} ~ flat()\nx{0}(0) = s / k{0}\nx{0}' = k{0} * (tanh(x{1}) - x{0}) / s\n", n, n - 1);
  Problem problem(model, "time,z\n0,1\n1,0.4\n2.5,0\n");
  problem.target.solver = {1e-11, 1e-14, largest_step_budget};
  expect_gradients_match_differences(problem.target, Vector::LinSpaced(11, 0.8, 2), 1e-6);
}

}  // namespace
}  // namespace shoal::testing
