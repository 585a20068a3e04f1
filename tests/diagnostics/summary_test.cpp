// Diagnostics on simulated chains whose true effective sample size is known.
#include "host/diagnostics/summary.hpp"

#include <gtest/gtest.h>

#include "host/diagnostics/evidence.hpp"
#include "host/diagnostics/psis.hpp"
#include "host/diagnostics/statistics.hpp"
#include "tests/support/problem.hpp"

namespace shoal::testing {
namespace {

/// Stationary standard normal AR(1) chains.
Vector autoregressive(DrawShape shape, double rho, Streams& streams) {
  Vector x(shape.size());
  for (Index k = 0; k < x.size(); ++k)
    x[k] = k % shape.draws == 0 ? streams.normal()
                                : rho * x[k - 1] + std::sqrt(1 - rho * rho) * streams.normal();
  return x;
}

double true_ess(DrawShape shape, double rho) {
  const auto n = static_cast<double>(shape.draws);
  return static_cast<double>(shape.size()) /
         ((1 + rho) / (1 - rho) - 2 * rho * (1 - std::pow(rho, n)) / (n * (1 - rho) * (1 - rho)));
}

TEST(Summary, ManyShortChainsGiveNoFalseAlarmAndTheTrueEss) {
  Streams streams(1);
  for (const auto& [shape, rho] :
       {std::pair{DrawShape{1024, 20}, 0.8}, {{1024, 20}, 0.0}, {{4, 20000}, 0.5}}) {
    const VariableSummary summary = summarize(cpu(), autoregressive(shape, rho, streams), shape)[0];
    const double noise = std::sqrt(2.0 / static_cast<double>(shape.batches()));
    EXPECT_LT(summary.rhat, 1.01);
    // A normal's 5% quantile has an error of 2.11 sd over the root of its ESS.
    EXPECT_NEAR(summary.mcse_quantiles * std::sqrt(summary.ess_tail), 2.11, 0.5);
    EXPECT_NEAR(std::log(summary.ess_bulk / true_ess(shape, rho)), 0, 4 * noise);
    EXPECT_NEAR(std::log(summary.mcse_mean * std::sqrt(true_ess(shape, rho))), 0, 2 * noise);
  }
}

TEST(Summary, AGroupThatIsShiftedOrNarrowRaisesRhat) {
  Streams streams(2);
  const DrawShape shape{256, 32};
  Matrix x = autoregressive(shape, 0.3, streams).replicate(1, 2);
  x.col(0).head(1024).array() += 1;
  x.col(1).head(1024) *= 0.3;
  for (const VariableSummary& summary : summarize(cpu(), x, shape)) EXPECT_GT(summary.rhat, 1.02);
}

TEST(Summary, AFewStuckChainsInTheTailLowerTheEss) {
  Streams streams(3);
  const DrawShape shape{256, 32};
  Vector x = autoregressive(shape, 0, streams);
  x.head(3 * 32).setConstant(3);
  EXPECT_LT(summarize(cpu(), x, shape)[0].ess_tail, 0.25 * static_cast<double>(shape.size()));
}

TEST(Summary, QuantilesInterpolateAndConstantsHaveNoEss) {
  Matrix x(8, 3);
  x << Vector{{7, 3, 5, 1, 0, 2, 6, 4}}, Vector::Constant(8, 0.1), Vector::Constant(8, NAN);
  const std::vector<VariableSummary> summary = summarize(cpu(), x, {2, 4});
  EXPECT_DOUBLE_EQ(summary[0].q5, 0.35);
  EXPECT_DOUBLE_EQ(summary[0].q50, 3.5);
  EXPECT_EQ(summary[1].mean, 0.1);
  EXPECT_TRUE(std::isnan(summary[1].ess_bulk) && std::isnan(summary[2].mean));
}

TEST(Evidence, BridgeSamplingRecoversAConstantWithinItsOwnError) {
  Streams streams(4);
  const DrawShape shape{256, 16};
  const auto ratio = [](const Vector& x) -> Vector {
    return 123 - 0.5 * x.array().square() + 0.125 * (x.array() - 1).square() + std::log(2);
  };
  Vector errors(40);
  for (double& error : errors) {
    const Estimate estimate = bridge_evidence(ratio(autoregressive(shape, 0.5, streams)),
                                              ratio(1 + 2 * streams.normals(shape.size()).array()), shape)
                                  .value();
    error = (estimate.value - 123) / estimate.standard_error;
  }
  EXPECT_NEAR(errors.norm() / std::sqrt(40), 1, 4 / std::sqrt(80));
}

TEST(Psis, RecoversTheShapeOfAParetoTail) {
  Streams streams(5);
  for (const double k : {0.3, 0.9}) {
    const Vector log_weights = Vector::NullaryExpr(100000, [&] { return -k * std::log(streams.uniform()); });
    EXPECT_NEAR(pareto_smooth(log_weights).pareto_k, k, 4 * (1 + k) / std::sqrt(949));
  }
}

}  // namespace
}  // namespace shoal::testing
