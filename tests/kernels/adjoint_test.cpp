// Reverse mode gives the gradients of forward mode, which the other tests hold to closed forms.
#include <fmt/format.h>

#include "host/backend/cpu/cpu_backend.hpp"
#include "tests/support/expect.hpp"

namespace shoal::testing {
namespace {

struct Case {
  std::string name;
  std::string model;
  std::string data = "time,y\n0,1\n0.5,2\n2,1\n2,0.3\n3.7,0.5\n6,1\n";
};

Points evaluated(const Case& one, Differentiation mode, Solver solver = Solver::tsit5,
                 Backend& backend = cpu()) {
  Problem problem(one.model + "\nobserve y ~ normal(x, 1)", one.data, Coordinates::natural, backend, solver,
                  mode);
  const Vector centre =
      Vector::NullaryExpr(problem.target.dimension(), [](Index i) { return 0.6 + 0.3 * std::sin(3 * i); });
  return problem.target.evaluate(scattered(centre, 12, 0.15));
}

class Adjoint : public ::testing::TestWithParam<std::tuple<Case, Solver>> {};

TEST_P(Adjoint, AgreesWithForwardMode) {
  const auto& [one, solver] = GetParam();
  const Points forward = evaluated(one, Differentiation::forward, solver);
  const Points reverse = evaluated(one, Differentiation::reverse, solver);
  ASSERT_EQ(reverse.count(kernel::ok), reverse.size())
      << forward.cells.rightCols(2) << reverse.cells.rightCols(2);
  EXPECT_GT(forward.likelihood_gradients().cwiseAbs().colwise().maxCoeff().minCoeff(), 0);
  // The modes may differentiate by different quantities, and then choose different steps.
  // Over 600 oscillations rounding alone parts the steps, and each mode is 2e-3 from the closed form.
  const double tolerance = one.name == "Regression"                  ? 1e-14
                           : one.name == "MoreStepsThanTheTapeHolds" ? 1e-4
                                                                     : 1e-6;
  EXPECT_TRUE(reverse.log_likelihoods().isApprox(forward.log_likelihoods(), tolerance));
  EXPECT_TRUE(reverse.likelihood_gradients().isApprox(forward.likelihood_gradients(), tolerance))
      << reverse.likelihood_gradients() - forward.likelihood_gradients();
}

const char* const doses =
    "time,amt,ii,ss,rate,y\n0,3,4,1,0,\n1,0,0,0,0,2\n3,2,0,0,-2,\n4.5,0,0,0,0,2\n90,0,0,0,0,0\n";

INSTANTIATE_TEST_SUITE_P(
    Models, Adjoint,
    ::testing::Combine(
        ::testing::Values(
            Case{
                "Regression",
                "net = mlp(1, 9, 9, 1, activation = gelu) ~ normal(0, 1)\nx = if(t > 1, net(log(t - 1)), 0)"},
            Case{"Smooth", "a, b, c ~ flat()\nx(0) = a\nx'(0) = 0\nx'' = -b * sin(x) + c * cos(t)"},
            Case{"InfiniteSlope", "a, b ~ flat()\nx(0) = 0\nx' = a - x^(1 + b)"},
            Case{"SwitchesAndJumps",
                 "a, b, c ~ flat()\nx(0) = 1\nx' = if(t < 2 * a, -b * x, c)\nat t = 4 * b: x = c * x + t"},
            Case{"Bounces", "h, e ~ flat()\nx(0) = 9 * h\nx'(0) = 0\nx'' = -3\nwhen x < 0: x' = -e * x'"},
            Case{"Doses",
                 "k, a, f, l, d ~ flat()\ndose g fraction f lag l duration d\ng(0) = 0\nx(0) = 0\ng' = -9 * "
                 "a * "
                 "g\nx' = a * g - k * x",
                 doses},
            Case{"SteadyStart",
                 "a, b ~ flat()\nstart steady\nx(0) = 1\nx' = a - b * x^2\nat t = 0: x = b * x"},
            Case{"SteadyEnd",
                 "a, b ~ flat()\nend steady\nx(0) = 1\nz(0) = 0\nx' = z - x\nz' = if(t < 9 * a, b * x, 0)"},
            Case{"InputsAndFlows",
                 "data w linear\na, b ~ flat()\nz(0) = b\nz' = a * w - z\nx = flow(z * b, 1)",
                 "time,w,y\n0,1,\n1,3,1\n2.5,0,2\n4,2,1\n"},
            Case{"Network",
                 "net = mlp(2, 12, 12, 2) ~ normal(0, 1)\nk ~ flat()\nx(0) = 1\nz(0) = 0\n"
                 "x' = net(x / 9, z / 9)[1] - x\nz' = net(x / 9, z / 9)[2] * k\nwhen z > 3: x = x * k"},
            Case{"MoreStepsThanTheTapeHolds",
                 "a, b ~ flat()\nx(0) = a\nx'(0) = 0\nx'' = -4e5 * b * x\n"
                 "z[1:90](0) = 1\nz[i in 1:90]' = -z[i]"}),
        ::testing::Values(Solver::tsit5, Solver::rodas5p)),
    [](const auto& test) {
      return std::get<Case>(test.param).name + "_" + name_of(std::get<Solver>(test.param));
    });

TEST(Tape, ItsLengthAndAFailingNeighbourChangeNothing) {
  const Case swings{"", "a, b ~ flat()\nx(0) = a\nx'(0) = 0\nx'' = -4e4 * b * x\nat t = a: x = 2 * x"};
  const auto narrow = make_cpu_backend({.width = 1});
  EXPECT_TRUE(evaluated(swings, Differentiation::reverse, Solver::tsit5, *narrow)
                  .likelihood_gradients()
                  .isApprox(evaluated(swings, Differentiation::reverse).likelihood_gradients(), 1e-7));

  Problem problem(swings.model + "\nobserve y ~ normal(x, 1)", swings.data, Coordinates::natural, *narrow,
                  Solver::automatic, Differentiation::reverse);
  const Points both = problem.target.evaluate(Matrix{{0.5, 1e6}, {0.5, 1}});
  EXPECT_EQ(both.status(0), kernel::too_many_steps);
  EXPECT_EQ(both.cells.row(1), problem.target.evaluate(Matrix{{0.5, 1}}).cells);
}

}  // namespace
}  // namespace shoal::testing
