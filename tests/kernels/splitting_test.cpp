// The symplectic solvers: their orders, their energy, their tangents, and what they refuse.
#include <fmt/format.h>

#include "tests/support/expect.hpp"

namespace shoal::testing {
namespace {

const std::string spring = "w ~ flat()\nx(0) = 1\nx'(0) = 0\nx'' = -w^2 * x\nobserve z ~ laplace(x, 1)";

TEST(Splitting, HasOrdersTwoAndSixInValuesAndTangents) {
  for (const auto& [method, order] : {std::pair{Solver::verlet, 2}, {Solver::kahanli6, 6}}) {
    Problem problem(spring, "time,z\n8,100\n", Coordinates::natural, cpu(), method);
    const auto errors = [&](double step) {
      problem.target.solver.step_size = step;
      return Eigen::Array2d{problem.outputs({1.3})[0] - std::cos(1.3 * 8),
                            problem.at({1.3}).likelihood_gradients()(0, 0) + 8 * std::sin(1.3 * 8)};
    };
    const Eigen::Array2d ratios = errors(0.125) / errors(0.0625);
    EXPECT_NEAR(std::log2(ratios[0]), order, 0.1);
    EXPECT_NEAR(std::log2(ratios[1]), order, 0.1);
  }
}

TEST(Splitting, RowsBetweenStepsLeaveTheTrajectoryAsItIs) {
  const auto last_position = [](const std::string& rows) {
    Problem problem(spring, "time,z\n" + rows, Coordinates::natural, cpu(), Solver::verlet);
    problem.target.solver.step_size = 0.1;
    return problem.outputs({1}).tail(3)[0];
  };
  EXPECT_EQ(last_position("0.03,0\n0.04,0\n1.77,0\n5,0\n"), last_position("5,0\n"));
}

TEST(Splitting, GradientsOfAForcedPendulumMatchDifferences) {
  Problem problem(
      "a, b, c ~ flat()\nx(0) = a\nx'(0) = b\nx'' = -c * sin(x) + b * cos(t)\n"
      "observe z ~ normal(x + x'^2, 1)",
      "time,z\n0,1\n0.73,0\n4,2\n", Coordinates::natural, cpu(), Solver::kahanli6);
  problem.target.solver.step_size = 0.2;
  expect_gradients_match_differences(problem.target, Vector{{1, 0.3, 2}}, 1e-8);
}

TEST(Splitting, FrictionIsRefused) {
  EXPECT_THAT(input_error([] {
                Problem(example("pendulum.shoal"), example("pendulum.csv"), Coordinates::natural, cpu(),
                        Solver::verlet);
              }),
              ::testing::HasSubstr("do not depend on velocities, but this one uses theta'"));
}

}  // namespace
}  // namespace shoal::testing
