// Every function and distribution against finite differences. tests/command/test_densities.py holds their
// values against SciPy.
#include <fmt/format.h>

#include "host/model/builtins.hpp"
#include "tests/support/expect.hpp"

namespace shoal::testing {
namespace {

TEST(Gradients, OfEveryFunctionAndOperator) {
  std::vector<std::string> terms{"{0} + b",
                                 "b - {0}",
                                 "{0} * b",
                                 "b / {0}",
                                 "{0}^b",
                                 "b^{0}",
                                 "{0}^3",
                                 "{0}^-2",
                                 "-{0}",
                                 "min({0}, b)",
                                 "min(b, {0} + 2)",
                                 "max({0}, b)",
                                 "max(b, {0} + 2)",
                                 "if({0} < b, {0}^2, b)",
                                 "if({0} > b, b, 3 * {0})",
                                 "abs(-{0})"};
  for (const std::string& name : builtin_function_names())
    if (name != "if" && name != "min" && name != "max") terms.push_back(name + "({0})");
  // Each term has a parameter of its own, so that one wrong rule cannot hide behind another.
  std::string model = "b ~ flat()\n";
  for (std::size_t k = 0; k < terms.size(); ++k) {
    const std::string name = fmt::format("`x in {}`", fmt::format(fmt::runtime(terms[k]), "x"));
    const std::string term = fmt::format(fmt::runtime(terms[k]), name);
    model += fmt::format("{} ~ flat()\nobserve y ~ normal({}, 1)\n", name, term);
  }
  Problem problem(model, "y\n3\n");
  Vector point = Vector::Constant(problem.target.dimension(), 0.37);
  point[0] = 1.3;
  expect_gradients_match_differences(problem.target, point, 1e-7);
}

std::string call(const Distribution& family) {
  std::vector<std::string> arguments;
  for (const auto& argument : family.arguments)
    arguments.push_back(fmt::format("{} = {}", argument.name,
                                    argument.domain == Domain::count ? "9"
                                    : arguments.empty()              ? "p"
                                    : arguments.size() == 1          ? "q"
                                                                     : "r"));
  return fmt::format("{}({})", family.name, fmt::join(arguments, ", "));
}

class EachDistribution : public ::testing::TestWithParam<std::string> {};

TEST_P(EachDistribution, HasRightGradientsAsALikelihoodAndAsATruncatedPrior) {
  const Distribution& family = *std::ranges::find(distributions(), GetParam(), &Distribution::name);
  std::string model = fmt::format("p, q, r, low, high ~ flat()\nobserve y ~ {}\n", call(family));
  std::vector<double> point{0.2, family.name == "binomial" ? 0.6 : 1.7, 0.8, 0.3, 0.9};
  if (!family.is_discrete()) {
    model += fmt::format(
        "whole ~ {0}\nabove ~ {0} in (low, inf)\nbelow ~ {0} in (-inf, high)\nbetween ~ {0} in (low, high)\n",
        call(family));
    point.insert(point.end(), {0.4, 0.5, 0.6, 0.7});
  }
  const std::string data = family.support == Domain::binary ? "y\n0\n1\n"
                           : family.is_discrete()           ? "y\n0\n1\n7\n"
                                                            : "y\n0.25\n0.8\n";
  for (const Coordinates coordinates : {Coordinates::natural, Coordinates::unconstrained}) {
    Problem problem(model, data, coordinates);
    expect_gradients_match_differences(problem.target, Vector::Map(point.data(), std::ssize(point)), 1e-6);
  }
}

std::vector<std::string> family_names() {
  std::vector<std::string> names;
  for (const Distribution& family : distributions())
    if (!family.is_flat()) names.emplace_back(family.name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Gradients, EachDistribution, ::testing::ValuesIn(family_names()),
                         [](const auto& test) { return test.param; });

TEST(Gradients, TheBranchNotTakenLeavesNoNaN) {
  const Points point = Problem("x ~ flat()\nobserve y ~ normal(if(x > 0, log(x), 0), 1)", "y\n1\n").at({-1});
  EXPECT_DOUBLE_EQ(point.log_likelihoods()[0], -0.5 - 0.5 * std::log(2 * M_PI));
  EXPECT_EQ(point.likelihood_gradients()(0, 0), 0);
}

TEST(Gradients, ADoseOfZeroInAHillCurveHasAGradient) {
  Problem problem("data d\nn, k ~ flat()\nobserve y ~ normal(d^n / (k^n + d^n) + (d / k)^n, 1)",
                  "d,y\n0,1\n2,1\n");
  expect_gradients_match_differences(problem.target, Vector{{0.7, 1.5}}, 1e-7);
}

/// With its Jacobian, a prior integrates to 1 over the sampler's coordinate.
TEST(Transforms, EveryPriorIsNormalisedInItsCoordinate) {
  for (const char* prior : {"normal(1, 2)", "normal(1, 2) in (0, inf)", "normal(0, 1) in (-inf, -40)",
                            "normal(0, 1) in (30, 31)", "beta(2, 3)", "gamma(3, scale = 2) in (1, 5)",
                            "uniform(-1, 3)", "uniform(0, 3)", "loguniform(0.1, 3) in (1, inf)"}) {
    Problem problem(fmt::format("x ~ {}\nobserve y ~ normal(0, 1)", prior), "y\n0\n",
                    Coordinates::unconstrained);
    const Walls walls = problem.model.parameters[0].walls;
    const double low = std::max(walls.lower, -30.0);
    const double step = (std::min(walls.upper, 30.0) - low) / 20000;
    const Points points =
        problem.target.evaluate(Vector::LinSpaced(20000, low + 0.5 * step, low + 19999.5 * step));
    EXPECT_NEAR(points.log_priors().array().exp().sum() * step, 1, 1e-6) << prior;
  }
}

}  // namespace
}  // namespace shoal::testing
