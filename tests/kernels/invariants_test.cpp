// Properties of the density and its gradient at random points: what must not change them.
#include <fmt/format.h>

#include <random>

#include "tests/support/expect.hpp"

namespace shoal::testing {
namespace {

class Invariants : public ::testing::Test {
 protected:
  /// The lynx-hare data, with each column scaled and the years shifted.
  static std::vector<std::string> rows(const Eigen::Array3d& factor = {1, 1, 1}, double shift = 0) {
    const Table table("", example("lynx_hare.csv"), {"year"});
    std::vector<std::string> lines;
    for (std::size_t row = 0; row < table.rows(); ++row)
      lines.push_back(fmt::format("{},{},{}", table.numbers(0)[row] * factor[0] + shift,
                                  table.numbers(1)[row] * factor[1], table.numbers(2)[row] * factor[2]));
    return lines;
  }

  static std::string file(const std::vector<std::string>& lines) {
    return fmt::format("year,hare,lynx\n{}\n", fmt::join(lines, "\n"));
  }

  void expect_same(const Points& other, double tolerance) const {
    EXPECT_LE((other.log_likelihoods() - base.log_likelihoods())
                  .cwiseQuotient(base.log_likelihoods())
                  .cwiseAbs()
                  .maxCoeff(),
              tolerance);
    for (Index k = 0; k < points.rows(); ++k)
      EXPECT_LE((other.likelihood_gradients() - base.likelihood_gradients()).row(k).norm(),
                10 * tolerance * base.likelihood_gradients().row(k).norm());
  }

  std::string model = example("lynx_hare.shoal");
  Matrix points = scattered(lynx_hare_centre(), 43, 0.15);
  Problem problem{model, file(rows())};
  Points base = problem.target.evaluate(points);
};

TEST_F(Invariants, MissingRowsLaterTimesAndTheOrderOfRows) {
  std::vector<std::string> lines = rows();
  lines.insert(lines.end(), {"1903.5,NA,", "1950,.,NaN"});
  std::ranges::shuffle(lines, std::mt19937(1));
  expect_same(Problem(model, file(lines)).target.evaluate(points), 0);
}

TEST_F(Invariants, ALaterObservationOfSomethingElse) {
  std::vector<std::string> lines = rows();
  for (std::string& line : lines) line += ",";
  Problem longer(model + "observe other ~ uniform(0, 1)",
                 fmt::format("year,hare,lynx,other\n{}\n1931,,,0.5\n", fmt::join(lines, "\n")));
  expect_same(longer.target.evaluate(points), 1e-5);
}

TEST_F(Invariants, TheOriginOfTime) {
  expect_same(Problem(model, file(rows({1, 1, 1}, -5000))).target.evaluate(points), 0);
}

TEST_F(Invariants, TheUnitsOfTimeAndOfStates) {
  const Eigen::Array<double, 1, 8> units{1e-3, 1e-3, 1e-3 / 1e9, 1e-3 / 1e-12, 1e-12, 1e9, 1, 1};
  Points other =
      Problem(model, file(rows({1e3, 1e-12, 1e9}))).target.evaluate(points.array().rowwise() * units);
  other.cells.middleCols(8, 8).array().rowwise() *= units;
  other.cells.col(other.layout().log_likelihood()).array() += 21 * std::log(1e-3);
  expect_same(other, 1e-5);
}

TEST_F(Invariants, AHundredfoldTighterTolerance) {
  problem.target.solver = {1e-8, 1e-11, largest_step_budget};
  expect_same(problem.target.evaluate(points), 1e-5);
}

TEST_F(Invariants, WhatNeighbouringLanesHoldAndWhatWasSolvedBefore) {
  for (const double neighbour : {double{NAN}, 1e3, 0.1}) {
    Matrix mixed = Matrix::Constant(3 * points.rows(), 8, neighbour);
    mixed(Eigen::seq(1, Eigen::last, 3), Eigen::all) = points;
    problem.target.solver.step_budget = 2000;
    expect_same({problem.target.evaluate(mixed).cells(Eigen::seq(1, Eigen::last, 3), Eigen::all)}, 0);
  }
}

TEST_F(Invariants, WhetherTheGradientIsAskedFor) {
  const Points plain = problem.target.evaluate(points, Derivatives::none);
  EXPECT_EQ(plain.steps(), base.steps());
  EXPECT_TRUE(plain.log_likelihoods().isApprox(base.log_likelihoods(), 1e-11));
}

TEST(Segments, ARegressionsTilesAddUpToTheWhole) {
  std::string data = "x,y\n";
  double squares = 0;
  double slope = 0;
  for (int row = 0; row < 10001; ++row) {
    data += fmt::format("{},{}\n", std::sin(row), std::cos(row));
    squares += std::pow(std::cos(row) - 2 * std::sin(row), 2);
    slope += (std::cos(row) - 2 * std::sin(row)) * std::sin(row);
  }
  Problem problem("data x\nb ~ flat()\nobserve y ~ normal(b * x, 1)", data);
  ASSERT_GT(problem.schedule.segments.size(), 1);
  EXPECT_NEAR(problem.at({2}).log_likelihoods()[0], -0.5 * (squares + 10001 * std::log(2 * M_PI)), 1e-8);
  EXPECT_NEAR(problem.at({2}).likelihood_gradients()(0, 0), slope, 1e-8);
}

}  // namespace
}  // namespace shoal::testing
