// NONMEM's records: what they mean, and which are refused.
#include "tests/support/solution.hpp"

namespace shoal::testing {
namespace {

using ::testing::HasSubstr;

const std::string tank = "y(0) = 0\ny' = 0\n";

double amount(const std::string& rows, const std::string& statement = "dose y") {
  return solve_rows("p ~ flat()\n" + tank + statement, rows, {1}).value;
}

TEST(Doses, ARowAndADoseAtOneTimeActInFileOrder) {
  Problem problem("p ~ flat()\n" + tank + "dose y fraction p\nobserve z ~ laplace(y, 1)",
                  "time,amt,z\n0,0,1e9\n0,1,0\n0,.,1e9\n5,0,1e9\n5,10,0\n5,0,1e9\n5,100,0\n");
  EXPECT_EQ(problem.schedule.observations(), 4);
  EXPECT_NEAR(problem.at({1}).likelihood_gradients()(0, 0), 0 + 1 + 1 + 11, 1e-12);
}

TEST(Doses, AdditionalAndLaggedDosesAndTimedEventsComeBeforeTheRowsAtTheirTime) {
  for (const auto& [time, total] : {std::pair{21.9, 1}, {22, 2}, {34, 3}, {99, 3}})
    EXPECT_EQ(amount(fmt::format("time,amt,ii,addl,z\n10,1,12,2,0\n{},0,0,0,", time)), total);
  EXPECT_EQ(amount("time,amt,ii,addl,z\n0,1,0.1,9,0\n0.3,0,0,0,"), 4);
  EXPECT_EQ(amount("time,amt,z\n0.1,1,0\n0.3,0,", "dose y lag 0.2"), 1);
  EXPECT_EQ(amount("time,amt,z\n0,1,0\n5,10,0\n5,0,", "dose y\nat t = 5: y = 2 * y"), 12);
}

TEST(Doses, AFractionShortensAGivenRateAndSlowsAGivenDuration) {
  const auto at = [](const char* clause, double rate, double time) {
    return solve_rows(fmt::format("f, q ~ flat()\n{}dose y fraction f {}", tank, clause),
                      fmt::format("time,amt,rate,z\n1,8,{},0\n{},0,0,", rate, time), {0.5, 2});
  };
  const auto expect = [](const Solution& y, double value, double by_fraction, double by_other) {
    EXPECT_TRUE((Vector{{y.value, y.gradient[0], y.gradient[1]}})
                    .isApprox(Vector{{value, by_fraction, by_other}}, 1e-9))
        << y.value << " " << y.gradient;
  };
  expect(at("lag q", 4, 3.5), 2, 0, -4);
  expect(at("lag q", 4, 9), 4, 8, 0);
  expect(at("rate q", -1, 2), 2, 0, 1);
  expect(at("rate q", -1, 9), 4, 8, 0);
  expect(at("duration q", -2, 2), 2, 4, -1);
  expect(at("duration q", -2, 9), 4, 8, 0);
  EXPECT_NEAR(amount("time,amt,z\n0,8,0\n1,0,", "dose y duration 4"), 2, 1e-12);
}

TEST(Doses, TimeThatRestartsAfterAResetIsANewOccasion) {
  Problem problem("p ~ flat()\ny(0) = 100\ny' = 1\ndose y\nobserve z ~ laplace(p * y + t, 1)",
                  "time,evid,amt,z\n0,1,5,0\n9,0,0,1e9\n0,4,20,0\n1,0,0,1e9\n4,3,0,0\n6,0,0,1e9\n7,2,0,3\n");
  EXPECT_EQ(problem.schedule.observations(), 3);
  EXPECT_NEAR(problem.at({1}).likelihood_gradients()(0, 0), 114 + 121 + 102, 1e-9);
}

TEST(Doses, CompartmentsEndpointsAndSeries) {
  Problem problem(
      "series id, period\ndata wt\np ~ flat()\na(0) = wt\na' = 0\nb(0) = 0\nb' = 0\ndose a cmt 1\ndose b cmt "
      "\"iv\" fraction wt\n"
      "observe dv ~ laplace(p * a, 1) if dvid == \"pk\"\nobserve dv ~ laplace(p * b, 1) if dvid == \"pd\"",
      "ID,PERIOD,TIME,EVID,MDV,CMT,AMT,DVID,DV,WT\nx,1,0,101,1,1.0,10,pk,0,1\nx,2,0,1,1,iv,100,pk,0,2\nx,1,1,"
      "0,0,2,0,pk,1e9,1\n"
      "x,2,1,0,0,2,0,pd,1e9,2\nx,2,2,0,1,2,0,pd,1e9,2\ny,1,5,0,0,2,0,pk,1e9,3000\n");
  EXPECT_EQ(problem.schedule.labels.values.size(), 3);
  EXPECT_NEAR(problem.at({1}).likelihood_gradients()(0, 0), 3211, 1e-9);
}

/// Each combination, with lags and infusions that are shorter and longer than the interval.
TEST(Doses, SteadyStateAndAdditionalDosesEqualTheirExplicitTrain) {
  const std::string equations =
      "k, f, l, d ~ flat()\ngut(0) = 0\ngut' = -gut\nx(0) = 0\nx' = gut - k * x * (1 + 1 / (1 + x))\nauc(0) "
      "= 0\nauc' = x\nobserve z ~ normal(x, 1)\ndose gut fraction f lag l ";
  const Matrix points{
      {0.05, 0.8, 0, 3}, {0.3, 1, 1.5, 12}, {0.1, 0.6, 12, 5}, {0.08, 0.9, 15.2, 29}, {0.2, 1.3, 10, 4.5}};
  for (const auto& [clause, rate] :
       {std::pair{"", 0.0}, {"", 4.0}, {"", 0.3}, {"duration d", -2.0}, {"rate d / 5", -1.0}}) {
    for (const auto& [steady, additional] : {std::pair{1, 0}, {1, 2}, {0, 2}}) {
      SCOPED_TRACE(fmt::format("rate {}, ss {}, addl {}", rate, steady, additional));
      std::string brief =
          fmt::format("time,amt,rate,ii,ss,addl,z\n600,10,{},12,{},{},0\n", rate, steady, additional);
      std::string train = "time,amt,rate,z\n";
      for (int time = steady == 1 ? 0 : 600; time < 660; ++time) {
        if (time % 12 == 0 && time <= 600 + 12 * additional) train += fmt::format("{},10,{},0\n", time, rate);
        if (time < 600 || time % 7 != 5) continue;
        brief += fmt::format("{}.1,0,0,0,0,0,1\n", time);
        train += fmt::format("{}.1,0,0,1\n", time);
      }
      const Points ours = Problem(equations + clause, brief).target.evaluate(points);
      const Points theirs = Problem(equations + clause, train).target.evaluate(points);
      for (Index k = 0; k < points.rows(); ++k) {
        EXPECT_NEAR(ours.log_likelihoods()[k] / theirs.log_likelihoods()[k], 1, 1e-5) << k;
        EXPECT_TRUE(ours.likelihood_gradients().row(k).isApprox(theirs.likelihood_gradients().row(k), 1e-4))
            << k;
      }
    }
  }
}

TEST(Doses, ASlowSteadyStateIsReachedAndATotalCountsFromIt) {
  const std::string model = "k ~ flat()\nx(0) = 0\nx' = -k * x\nauc(0) = 0\nauc' = x\ndose x\n";
  const std::string rows = "time,amt,ii,ss,z\n0,500,0,0,0\n3,1,1,1,0\n4,0,0,0,";
  const Solution trough = solve_rows(model + "y = x", rows, {0.01});
  EXPECT_NEAR(trough.value * std::expm1(0.01), 1, 1e-5);
  EXPECT_NEAR(trough.gradient[0] * std::pow(std::expm1(0.01), 2) / std::exp(0.01), -1, 1e-4);
  EXPECT_NEAR(solve_rows(model + "y = auc", rows, {0.5}).value, 2, 1e-5);
  EXPECT_EQ(Problem(model + "observe z ~ normal(x, 1)", rows + "1").at({0}).status(0),
            kernel::no_steady_state);
  EXPECT_EQ(Problem(model + "b(0) = 1\nb' = 1e-9 * (x - b)\nobserve z ~ normal(b, 1)", rows + "1")
                .at({0.1})
                .status(0),
            kernel::no_steady_state);
}

TEST(Doses, ClockTimesMeetRepeatsAndAnInstantInfusionIsABolus) {
  EXPECT_EQ(amount("time,amt,ii,addl,z\n2020-01-01,1,0.3333333333333333,3,0\n2020-01-01 08:00,0,0,0,",
                   "dose y\ntime time from first"),
            2);
  EXPECT_NEAR(amount("time,amt,z\n1000,8,0\n1001,0,", "dose y duration 1e-11"), 8, 1e-6);
}

TEST(Doses, AHillTermSurvivesAnEmptyCompartmentAndAWashout) {
  const std::string model =
      "h ~ flat()\ndose g\ng(0) = 0\ng' = -3 * g\nc(0) = 0\nc' = 3 * g - 2 * c\ny(0) = 0\ny' = c^h / (1 + "
      "c^h) - y";
  for (const Solver method : {Solver::tsit5, Solver::rodas5p}) {
    const Solution fresh = solve_rows(model, "time,amt,z\n1,10,0\n2,0,", {0.5}, method);
    const Solution again = solve_rows(model, "time,amt,z\n1,10,0\n1,0,0\n500,10,0\n501,0,", {0.5}, method);
    EXPECT_NEAR(again.value, fresh.value, 1e-4);
    EXPECT_NEAR(again.gradient[0], fresh.gradient[0], 1e-3);
  }
}

TEST(Doses, ANegativeLagHasNoDensity) {
  EXPECT_EQ(
      Problem("l ~ flat()\n" + tank + "dose y lag l\nobserve z ~ normal(y, 1)", "time,amt,z\n1,1,0\n2,0,1")
          .at({-0.5})
          .status(0),
      kernel::undefined_density);
}

TEST(Doses, WhatCannotBeFollowedIsRefused) {
  for (const auto& [statement, data, message] : std::vector<std::array<std::string, 3>>{
           {"", "time,z,amt\n0,0,1", "its doses would be lost"},
           {"dose y", "time,z\n0,0", "has no column 'amt'"},
           {"dose y", "time,z,amt,evid\n0,0,1,5", "data.csv:2: column 'evid' is 5, which is not supported"},
           {"dose y", "time,z,amt,evid\n0,0,1,0", "no dose would be given"},
           {"dose y", "time,z,amt,evid\n0,0,.,1", "'amt' is missing"},
           {"dose y", "time,z,amt\n0,0,-1", "cannot be negative"},
           {"dose y", "time,z,amt,ss,ii\n0,0,1,2,12", "'ss' is 2, which is not supported"},
           {"dose y", "time,z,amt,ss,rate\n0,0,0,1,3", "constant infusion at steady state"},
           {"dose y", "time,z,amt,addl\n0,0,1,2", "need the time between doses"},
           {"dose y", "time,z,amt,rate\n0,0,1,-2", "needs a 'duration'"},
           {"dose y", "time,z,amt,rate\n0,0,1,-3", "'rate' is -3, which is not supported"},
           {"dose y", "time,z,amt,dur\n0,0,1,2", "'duration dur'"},
           {"dose y", "time,z,amt,cmt\n0,0,0,-1", "turning a compartment off"},
           {"dose y", "time,z,amt\n-1,0,1", "this dose is before the start"},
           {"dose y", "time,z,amt\n0,0,1\n5,1,0\n4,1,0", "data.csv:4: the time falls from 5 to 4"},
           {"dose y", "time,z,amt,ss,ii,addl\n0,0,1,0,5,3\n9,0,1,1,5,0", "go on until 15"},
           {"dose y duration 2", "time,z,amt,rate\n0,0,1,0", "its 'duration' is never used"},
           {"dose y cmt 1", "time,z,amt,cmt\n0,0,1,2", "no dose statement of model.shoal takes this dose"},
           {"dose y cmt 1\ndose y", "time,z,amt\n0,0,1", "could take the same dose"},
           {"dose y\nat t = 1: y = 0", "time,z,amt,ss,ii\n0,0,1,1,5", "do not use t"},
           {"data f\ndose y fraction f", "time,z,amt,f\n0,0,1,.\n1,1,0,1",
            "data.csv:2: column 'f' is missing"},
           {"series id", "id,time,z\n1,0,1\n01,1,1", "could be one label or two"},
           {"series id", "id,time,z\n1,0,1\n,1,1", "every row needs its label"}}) {
    const std::string model = fmt::format("p ~ flat()\nobserve z ~ normal(y, 1)\n{}{}", tank, statement);
    const std::string& rows = data;
    EXPECT_THAT(input_error([&] { Problem(model, rows); }), HasSubstr(message)) << data;
  }
}

}  // namespace
}  // namespace shoal::testing
