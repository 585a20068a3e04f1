// Long functions become loops, which compute what the graph does.
#include <fmt/format.h>

#include "tests/support/expect.hpp"

namespace shoal::testing {
namespace {

std::ptrdiff_t lines_of(const std::string& model) {
  return std::ranges::count(generate_code(build_model({"m.shoal", model})).source, '\n');
}

std::string diffusion(int cells) {
  return fmt::format(R"(n = {}
d ~ lognormal(0, 1)
s[1:n] ~ normal(0, 1)
flux[i in 1:n - 1] = d * (x[i] - x[i + 1])
x[i in 1:n](0) = s[i]
x[i in 1:n]' = if(i > 1, flux[i - 1], 0) - if(i < n, flux[i], 0)
observe y ~ normal(sum(i in 1:n, cos(pi * (i - 0.5) / n) * x[i]), 1))",
                     cells);
}

TEST(Loops, TheCodeDoesNotGrowWithAnArrayOrALayer) {
  EXPECT_LT(lines_of(diffusion(900)), 1.05 * static_cast<double>(lines_of(diffusion(700))));
  const auto network = [](int units) {
    return lines_of(fmt::format(
        "f = mlp(1, {0}, {0}, 1) ~ normal(0, 1)\nx(0) = 1\nx' = f(x)\nobserve y ~ normal(x, 1)", units));
  };
  EXPECT_LT(network(70), 1.05 * static_cast<double>(network(40)));
}

TEST(Loops, DiffusionKeepsItsSlowestMode) {
  constexpr int cells = 300;
  Problem problem(diffusion(cells), "time,y\n2,0\n");
  const Vector mode = (M_PI / cells * Eigen::ArrayXd::LinSpaced(cells, 0.5, cells - 0.5)).cos();
  const Vector start = Streams(1).normals(cells);
  const double rate = 2 * (1 - std::cos(M_PI / cells));
  const double decay = std::exp(-2 * 0.7 * rate);
  const double mean = decay * mode.dot(start);
  const Points point = problem.target.evaluate((Vector(cells + 1) << 0.7, start).finished().transpose());
  EXPECT_NEAR(point.log_likelihoods()[0], -0.5 * mean * mean - kernel::half_log_two_pi, 1e-7);
  const Vector gradient = (Vector(cells + 1) << 2 * rate * mean * mean, -mean * decay * mode).finished();
  EXPECT_TRUE(point.likelihood_gradients().transpose().isApprox(gradient, 1e-8));
  EXPECT_TRUE(point.prior_gradients().rightCols(cells).transpose().isApprox(-start));
}

TEST(Loops, ARecurrenceWithIrregularSubscriptsMatchesTheHostsArithmetic) {
  Problem problem(R"(z[1:400] ~ normal(0, 1)
b[1] = z[1]
b[k in 2:400] = tanh(b[k - 1] - z[k]) * z[1 + floor(399 * sin(k)^2)] - b[1 + floor((k - 2) / 3)] / 2
observe y ~ normal(sum(k in 1:400, (-1)^k * b[k]^2), 9))",
                  "y\n1\n");
  const Matrix points = Streams(2).normals(3 * Index{400}).reshaped(3, 400);
  EXPECT_THAT(generate_code(problem.model).source, ::testing::HasSubstr("switch (loop)"));
  const Expr y = problem.model.graph->literal(1);
  EXPECT_TRUE(problem.target.evaluate(points).log_likelihoods().isApprox(
      problem.target.compute({problem.model.observations[0].law.log_density(y)}, points), 1e-12));
  expect_gradients_match_differences(problem.target, points.row(0), 1e-5);
}

TEST(Tanh, IsWithinFourUnitsInTheLastPlace) {
  Problem problem("x ~ flat()\nreport r = tanh(x)\nobserve y ~ normal(r, 1)", "y\n0\n");
  Vector x = (12 * Streams(3).normals(20000).array() - 8).exp() * Streams(4).normals(20000).array();
  x.head(4) << NAN, 0, HUGE_VAL, -1e-310;
  const Vector found =
      Simulator(cpu(), problem.model, problem.schedule).sample({0, x}, x.size()).variables.col(1);
  EXPECT_TRUE(std::isnan(found[0]));
  for (Index k = 1; k < x.size(); ++k)
    ASSERT_DOUBLE_EQ(found[k], static_cast<double>(std::tanh(static_cast<long double>(x[k])))) << x[k];
}

}  // namespace
}  // namespace shoal::testing
