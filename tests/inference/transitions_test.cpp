// Each transition on its own leaves a known target unchanged, and tuning behaves.
#include "host/diagnostics/statistics.hpp"
#include "host/inference/adaptation.hpp"
#include "host/inference/checkpoint.hpp"
#include "host/inference/tempering.hpp"
#include "tests/support/expect.hpp"

namespace shoal::testing {
namespace {

constexpr Index population = 8192;

/// A skewed coordinate, a normal one, and one between walls, all with the prior as their posterior.
class Transitions : public ::testing::TestWithParam<Method> {
 protected:
  void expect_prior_after(Index iterations) {
    Chains chains(problem.target, kernels, streams,
                  valid_prior_points(problem.target, population, tuning.anchors, {}, streams));
    const Matrix before = chains.points().positions();
    chains.tune(tuning);
    chains.sample(1, iterations);
    const Matrix after = chains.points().positions();
    EXPECT_LT((before.col(1).array() * after.col(1).array()).mean(), 0.3) << "the chains must move";
    const double error = 4.5 / std::sqrt(population);
    const Eigen::ArrayXd exponential = after.col(0).array().exp();
    EXPECT_NEAR(exponential.mean(), 1, error);
    EXPECT_NEAR((exponential < 0.1).cast<double>().mean(), 1 - std::exp(-0.1), 0.3 * error);
    EXPECT_NEAR(after.col(1).mean(), 0, error);
    EXPECT_NEAR(after.col(1).array().square().mean(), 1, std::sqrt(2) * error);
    EXPECT_NEAR(after.col(2).mean(), 0, 0.58 * error);
    EXPECT_NEAR(after.col(2).array().square().mean(), 1.0 / 3, 0.3 * error);
    EXPECT_NEAR(after.col(1).dot(after.col(2)) / population, 0, 0.58 * error);
  }

  Problem problem{"a ~ exponential(rate = 1)\nb ~ normal(0, 1)\nc ~ uniform(-1, 1)\nobserve y ~ normal(0, 1)",
                  "y\n0\n", Coordinates::unconstrained};
  SamplerKernels kernels{cpu(), GetParam()};
  Streams streams{1};
  // A metric that fits badly makes reflections oblique and rejections common.
  Tuning tuning{
      .metric = Metric::diagonal(Vector::Ones(3)).refitted(Matrix{{2, 1, 1}, {0, 1, 1}, {0, 1, -0.5}}, {}, 3),
      .anchors = default_anchors(problem.model),
      .step_size = 0.9,
      .leapfrogs = 4};
};

TEST_P(Transitions, MovesKeepThePosterior) { expect_prior_after(30); }

TEST_P(Transitions, JumpsFromAPoorMixtureKeepThePosterior) {
  tuning.step_size = GetParam() == Method::nuts ? 0.9 : 1e-6;
  tuning.jumps.components = {{0.7, Vector{{1, 1, 0}}, Matrix{{1, 0, 0}, {0.5, 1, 0}, {0, 0.3, 0.5}}, 8},
                             {0.3, Vector{{-2, -1, 0}}, Matrix::Identity(3, 3), 4}};
  expect_prior_after(30);
}

INSTANTIATE_TEST_SUITE_P(Methods, Transitions, ::testing::Values(Method::hmc, Method::nuts, Method::mh),
                         [](const auto& test) {
                           return std::string(std::array{"hmc", "nuts", "mh"}[test.index]);
                         });

TEST(Adaptation, OneHopelessChainDoesNotCollapseTheSharedStepSize) {
  Problem problem("x ~ flat()\nobserve y ~ normal(if(x > 50, 1e9 * (x - 60), x), 1)", "y\n0\n",
                  Coordinates::unconstrained);
  Streams streams(1);
  Vector start = streams.normals(4096);
  start[7] = 60;
  const SamplerKernels kernels(cpu(), Method::hmc);
  Chains chains(problem.target, kernels, streams, problem.target.evaluate(start));
  Tuning tuning{Metric::diagonal(Vector::Ones(1)), default_anchors(problem.model)};
  for (int iteration = 0; iteration < 20; ++iteration) iterate_and_adapt(chains, tuning);
  EXPECT_NEAR(chains.points().positions()(7, 0), 60, 1e-6);
  EXPECT_GT(tuning.step_size, 0.8);
}

TEST(Tempering, BringsChainsFromThePriorToAFarNarrowPosterior) {
  Problem problem("a, b ~ normal(0, 100)\nobserve y ~ normal(a + b, 0.01)\nobserve z ~ normal(a, 1)",
                  "y,z\n250,120\n", Coordinates::unconstrained);
  Streams streams(1);
  Tuning tuning{Metric::diagonal(Vector::Ones(2)), default_anchors(problem.model)};
  const SamplerKernels kernels(cpu(), Method::hmc);
  Chains chains(problem.target, kernels, streams,
                valid_prior_points(problem.target, 1024, tuning.anchors, {}, streams));
  Checkpoint none;
  temper(
      chains, tuning, streams, [](const std::string&, double) {}, none);
  const Vector sum = chains.points().positions().rowwise().sum();
  const double error = 4.5 / std::sqrt(512);  // resampling keeps an effective half
  EXPECT_NEAR(sum.mean(), 250, 0.01 * error);
  EXPECT_NEAR(std::sqrt(variance(sum)), 0.01, 0.01 * error);
  EXPECT_NEAR(chains.points().positions().col(0).mean(), 120, error);
}

TEST(Metric, IsExactForANormalFromFewPoints) {
  const Matrix root{{1e3, 0, 0}, {1e-2, 1e-5, 0}, {1, -2, 0.5}};
  Streams streams(1);
  Matrix z(60, 3);
  for (auto row : z.rowwise()) row = streams.normals(3);
  const Matrix gradients = -z * root.triangularView<Eigen::Lower>().solve(Matrix::Identity(3, 3));
  Metric metric = Metric::diagonal(Vector::Ones(3));
  for (int round = 0; round < 2; ++round) metric = metric.refitted(z * root.transpose(), gradients, 3);
  const Matrix whitened = root.triangularView<Eigen::Lower>().solve(metric.factor());
  // Only the ridge keeps it from being exact.
  EXPECT_LT((whitened - Matrix::Identity(3, 3)).norm(), 0.01) << whitened;
}

TEST(Metric, BlocksKeepOnlyTheirOwnEntries) {
  const Metric metric = Metric::diagonal(Vector::Ones(3)).refitted(Matrix{{1, 2, 3}, {1, 0, -3}}, {}, 2);
  EXPECT_THAT(metric.row_starts(), ::testing::ElementsAre(0, 1, 3, 4));
  EXPECT_TRUE((metric.factor() * metric.factor().transpose())
                  .isApprox(Matrix{{1, 1, 0}, {1, 2, 0}, {0, 0, 9}}, 2e-3));
}

}  // namespace
}  // namespace shoal::testing
