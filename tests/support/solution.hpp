// A model's solution at one time, with its derivatives, for comparing with closed forms.
#pragma once

#include <fmt/format.h>

#include "tests/support/expect.hpp"

namespace shoal::testing {

struct Solution {
  double value;
  Vector gradient;
};

/// `y` and its derivatives, which are read back from the gradient of a likelihood. `rows` is a table whose
/// last row is observed, with its value of column z still to come.
inline Solution solve_rows(const std::string& model, const std::string& rows,
                           const std::vector<double>& point, Solver method = Solver::automatic,
                           double unit = 1) {
  Problem problem(fmt::format("{}\nreport Y = y\nobserve z ~ laplace(y, {})", model, unit), rows + "1e9\n",
                  Coordinates::natural, cpu(), method);
  const Points result = problem.at(point);
  EXPECT_TRUE(result.is_valid(0)) << result.cells;
  return {problem.outputs(point).tail(2)[0], unit * result.likelihood_gradients().row(0)};
}

inline Solution solve(const std::string& model, double time, const std::vector<double>& point,
                      double unit = 1) {
  return solve_rows(model, fmt::format("time,z\n{},", time), point, Solver::automatic, unit);
}

/// Tests that run under the explicit and the implicit method.
class EachMethod : public ::testing::TestWithParam<Solver> {
 protected:
  static Solution solve(const std::string& model, double time, const std::vector<double>& point) {
    return solve_rows(model, fmt::format("time,z\n{},", time), point, GetParam());
  }

  static void expect_solution(const Solution& found, double value, const std::vector<double>& gradient,
                              double tolerance = 2e-5) {
    EXPECT_NEAR(found.value, value, tolerance * (1 + std::abs(value)));
    for (Index i = 0; i < found.gradient.size(); ++i)
      EXPECT_NEAR(found.gradient[i], gradient.at(i), 10 * tolerance * (1 + std::abs(gradient.at(i)))) << i;
  }
};

inline std::string method_name(const ::testing::TestParamInfo<Solver>& test) { return name_of(test.param); }

}  // namespace shoal::testing
