// Switches, events, inputs and flows, against closed forms, in values and in gradients.
#include "tests/support/solution.hpp"

namespace shoal::testing {
namespace {

using Events = EachMethod;

TEST_P(Events, AShortPulseIsNotSteppedOver) {
  expect_solution(solve("a ~ flat()\ny(0) = 0\ny' = if(t > 10 and t < 10.01, a, 0)", 20, {100}), 1, {0.01});
  expect_solution(solve("c ~ flat()\ny(0) = 0\ny' = 100 * max(0, 1 - 100 * abs(t - c))", 90, {37}), 1, {0});
}

TEST_P(Events, ASwitchingTimeHasAGradient) {
  expect_solution(solve("tau ~ flat()\ny(0) = 0\ny' = if(t < tau, 1, 0)", 9, {4}), 4, {1});
  expect_solution(solve("time time from 1900\ntau, k ~ flat()\ny(0) = 1\ny' = if(t >= tau, -k, k) * y", 1905,
                        {1903, 0.5}),
                  std::exp(0.5), {std::exp(0.5), std::exp(0.5)});
}

TEST_P(Events, SwitchesAtOneTimeKeepTheirOwnGradients) {
  const std::string model = "a, b ~ flat()\ny(0) = 0\ny' = (t < a) + 10 * (t < b) + floor(t / 7)";
  expect_solution(solve(model, 15, {7, 7}), 77 + 9, {1, 10});
  expect_solution(solve(model, 15, {1, 1 + 2e-16}), 11 + 9, {1, 10});
}

TEST_P(Events, APeriodicSwitchWithAnEstimatedPeriod) {
  // On for the first d of each period p: 4 whole periods, and 0.5 of the fifth.
  expect_solution(solve("p, d ~ flat()\ny(0) = 0\ny' = t - p * floor(t / p) < d", 12.5, {3, 1}), 4.5,
                  {-4, 4});
  expect_solution(solve("p ~ flat()\ny(0) = 0\ny' = floor(t / p) == 2", 50, {3}), 3, {1});
  expect_solution(solve("w ~ flat()\ny(0) = 1\ny' = sin(w * t) > 0", 100.25, {2 * M_PI}), 51.25,
                  {50 / (2 * M_PI)});
}

TEST_P(Events, TimedEventsAtTheStartAtARowAndAtAnEstimatedTime) {
  const std::string decay = "k, d, tau ~ flat()\ny(0) = 1\ny' = -k * y\nat t = tau: y = y + d * t";
  const double late = std::exp(-0.3 * 2);
  expect_solution(solve(decay, 5, {0.3, 2, 3}), std::exp(-1.5) + 6 * late,
                  {-5 * std::exp(-1.5) - 12 * late, 3 * late, 2 * late + 1.8 * late});
  expect_solution(solve("d ~ flat()\ny(0) = 1\ny' = 0\nat t = 0, 5, -1, 6: y = y + d", 5, {2}), 5, {2});
  expect_solution(solve("d ~ flat()\ny(0) = 1\ny' = 0\nat t = 0: y = d * y", 0, {2}), 2, {1});
}

TEST_P(Events, AssignmentsActTogetherAndStatementsInTurn) {
  const std::string states = "a ~ flat()\nx(0) = a\nx' = 0\ny(0) = 0\ny' = 0\n";
  expect_solution(solve(states + "at t = 1: x = 0, y = x", 2, {3}), 3, {1});
  expect_solution(solve(states + "at t = 1: x = 2 * x\nat t = 1: y = x", 2, {3}), 6, {2});
}

TEST_P(Events, ASteadyStartHasAGradientEvenWhereTheStatesBeginAtRest) {
  const std::string turnover =
      "a, k ~ flat()\nstart steady\ny(0) = 4\ny' = a * if(settling(), 1, 3) + t - k * y";
  const auto exact = [](double a, double k) {
    return 3 * a / k + 2 / k - 1 / (k * k) + (1 / (k * k) - 2 * a / k) * std::exp(-2 * k);
  };
  for (const double a : {2.0, 0.1})
    expect_solution(solve(turnover, 2, {a, 0.5}), exact(a, 0.5),
                    {exact(a + 1, 0.5) - exact(a, 0.5), (exact(a, 0.50001) - exact(a, 0.49999)) / 2e-5});
}

TEST_P(Events, ASteadyStartKeepsTotalsAndComesBeforeEventsAndDoses) {
  const std::string exchange =
      "k, d ~ flat()\nstart steady\nx(0) = 1\ny(0) = 0\nx' = 0.001 * (y - k * x)\ny' = -x'\n";
  expect_solution(solve(exchange + "at t = 0: y = y + d", 0, {3, 2}), 2.75, {1.0 / 16, 1});
  expect_solution(solve_rows(exchange + "dose y fraction d", "time,amt,z\n5,1,\n5,0,", {3, 2}, GetParam()),
                  2.75, {1.0 / 16, 1});
  EXPECT_EQ(Problem("a ~ flat()\nstart steady\ny(0) = 1\ny' = a\nobserve z ~ normal(y, 1)", "time,z\n1,1\n",
                    Coordinates::natural, cpu(), GetParam())
                .at({1})
                .status(0),
            kernel::no_steady_state);
}

TEST_P(Events, ABouncingBall) {
  // It lands at T = sqrt(2 h / g), and again after 2 e T.
  const auto height = [](double h, double e) {
    const double fall = std::sqrt(2 * h / 9.8);
    const double flight = 3.5 - fall * (1 + 2 * e);
    return e * e * 9.8 * fall * flight - 4.9 * flight * flight;
  };
  expect_solution(
      solve("h, e ~ flat()\ny(0) = h\ny'(0) = 0\ny'' = -9.8\nwhen y < 0: y' = -e * y'", 3.5, {6, 0.8}),
      height(6, 0.8),
      {(height(6 + 1e-6, 0.8) - height(6 - 1e-6, 0.8)) / 2e-6,
       (height(6, 0.8 + 1e-6) - height(6, 0.8 - 1e-6)) / 2e-6});
}

TEST_P(Events, AComparisonOfStatesInAnEquation) {
  // x reaches c at T = -log(c) / k, and y counts the time until then.
  expect_solution(solve("k, c ~ flat()\nx(0) = 1\nx' = -k * x\ny(0) = 0\ny' = x > c", 9, {0.5, 0.2}),
                  -2 * std::log(0.2), {4 * std::log(0.2), -10});
  expect_solution(solve("k ~ flat()\nx(0) = 1\nx' = if(x > 0, -k, 0)\ny(0) = 0\ny' = x", 9, {0.5}), 1, {-2});
  expect_solution(solve("k ~ flat()\nx(0) = 0\nx' = k\ny(0) = 0\ny' = floor(x)", 7, {0.5}), 9, {24});
  expect_solution(solve("k ~ flat()\nx(0) = 0\nx'(0) = 0\nx'' = k\ny(0) = 0\ny' = k * (x > 0)", 7, {0.5}),
                  3.5, {7});
}

TEST_P(Events, ABriefExcursionWithinOneStepIsSeen) {
  // The parabola tops 1 by c, for 2 sqrt(c).
  expect_solution(solve("c ~ flat()\nx(0) = c\nx'(0) = 2\nx'' = -2\ny(0) = 1\ny' = x > 1", 30, {1e-4}), 1.02,
                  {100});
}

TEST_P(Events, AJumpSetsOffAConditionAtItsOwnTime) {
  expect_solution(solve("tau ~ flat()\nx(0) = 0\nx' = 0\non(0) = 0\non' = 0\ny(0) = 0\ny' = on == 1\nat t = "
                        "tau: x = 5\nwhen x > 1: on = 1",
                        9, {4}),
                  5, {-1});
  expect_solution(solve("k ~ flat()\ny(0) = 0\ny' = k\nwhen y > 1: y = 0\nwhen y < 9: y = 100", 7, {0.5}),
                  0.5, {7});
}

TEST_P(Events, ChatterIsACountedFailure) {
  for (const char* equations :
       {"y(0) = 1\ny' = if(y > 0, -k, k)", "y(0) = 1\ny'(0) = 0\ny'' = -9.8\nwhen y < 0: y' = -k * y'",
        "y(0) = 0\ny' = k\nwhen y > 1: y = -2\nwhen y < -1: y = 2"}) {
    const Points point = Problem(fmt::format("k ~ flat()\nobserve z ~ normal(y, 1)\n{}", equations),
                                 "time,z\n10,0\n", Coordinates::natural, cpu(), GetParam())
                             .at({0.5});
    EXPECT_EQ(point.status(0), kernel::chatter) << equations;
    EXPECT_LT(point.steps()[0], 2000);
  }
}

TEST_P(Events, InterpolatedInputs) {
  const std::string rows = "time,w,z\n3,5,\n1,2,\n2,,\n4,1,\n6,NA,";
  for (const auto& [kind, area] :
       {std::pair{"linear", 2 + 7 + 3 + 2}, {"previous", 2 + 4 + 5 + 2}, {"next", 2 + 10 + 1 + 2}})
    expect_solution(
        solve_rows(fmt::format("data w {}\na ~ flat()\ny(0) = w\ny' = a * w", kind), rows, {3}, GetParam()),
        2 + 3 * area, {1.0 * area});
  // w is above c = 3 from 1 + 2 / 3 to 3.5.
  expect_solution(solve_rows("data w linear\nc ~ flat()\ny(0) = 0\ny' = w > c", rows, {3}, GetParam()),
                  11.0 / 6, {-2.0 / 3 - 0.25});
}

TEST_P(Events, IncidenceKeepsItsDigitsLongAfterThePeak) {
  Problem problem("k ~ flat()\nx(0) = 1e7\nx' = -k * x\nreport y = flow(k * x, 7)\nobserve z ~ poisson(y)",
                  "time,z\n7,1\n45,1\n", Coordinates::natural, cpu(), GetParam());
  EXPECT_NEAR(problem.outputs({1}).tail(2)[0] / (1e7 * (std::exp(-38) - std::exp(-45))), 1, 1e-4);
  EXPECT_TRUE(problem.at({1}).is_valid(0));
}

TEST_P(Events, WindowsMayTouchOverlapRepeatOrDifferInWidth) {
  const std::vector<std::pair<double, double>> windows{{0.1, 0.1}, {0.3, 0.2}, {0.4, 0.1}, {3, 2}, {3, 2},
                                                       {3, 1},     {4, 2},     {5, 5},     {9, 1}};
  std::string data = "time,days,z\n";
  double slope = 0;
  for (const auto& [end, width] : windows) {
    data += fmt::format("{},{},1e9\n", end, width);
    slope += end * std::exp(-0.5 * end) - (end - width) * std::exp(-0.5 * (end - width));
  }
  Problem problem("k ~ flat()\nx(0) = 1\nx' = -k * x\nobserve z ~ laplace(flow(k * x, days), 1)", data,
                  Coordinates::natural, cpu(), GetParam());
  EXPECT_NEAR(problem.at({0.5}).likelihood_gradients()(0, 0), slope, 2e-5);
}

TEST_P(Events, GradientsOfEverythingAtOnceMatchDifferences) {
  Problem problem(R"(series id
data w linear, form
k, f, l, d, tau, c, s ~ flat()
dose gut cmt 1 fraction if(form == 1, f, 1) lag l
dose x cmt 2 duration d fraction f
gut(0) = 0
gut' = -k * gut
x(0) = s * w
x' = k * gut - if(t < tau, 0.3, w) * x / (1 + x)
z(0) = 0
z' = (x > c) * sqrt(x)
at t = tau + 1: gut = gut + s * x
when gut < 0.5 * c: x = x * f
observe y ~ lognormal(log(x + z + flow(gut, 2)), s) censored low)",
                  R"(id,time,amt,cmt,rate,ii,addl,w,form,y,low
1,0,5,1,0,3,2,1,1,.,.
1,1,4,2,-2,0,0,.,1,.,.
1,2.5,0,0,0,0,0,2,1,3,0
1,4,3,1,2,0,0,.,2,.,.
1,9,0,0,0,0,0,0.5,2,4,1
1,10,0,0,0,0,0,.,2,2,0
2,1,4,2,1.5,2,1,1,1,.,.
2,7,0,0,0,0,0,3,1,1,-1
)",
                  Coordinates::natural, cpu(), GetParam());
  problem.target.solver = {1e-11, 1e-14, largest_step_budget};
  const Vector centre{{0.8, 0.7, 0.4, 1.3, 5.2, 2.1, 0.6}};
  expect_gradients_match_differences(problem.target, centre, 1e-5);

  // A lane's result does not depend on when its neighbours meet their events.
  const Matrix points = scattered(centre, 24, 0.3);
  const Points together = problem.target.evaluate(points);
  for (Index k = 0; k < points.rows(); ++k) {
    const Points alone = problem.target.evaluate(points.row(k));
    EXPECT_EQ(alone.status(0), together.status(k));
    if (alone.is_valid(0)) {
      EXPECT_EQ(alone.cells, together.cells.row(k));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Methods, Events, ::testing::Values(Solver::automatic, Solver::rodas5p), method_name);

}  // namespace
}  // namespace shoal::testing
