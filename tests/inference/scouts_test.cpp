#include "host/inference/scouts.hpp"

#include "host/inference/bfgs.hpp"
#include "tests/support/expect.hpp"

namespace shoal::testing {
namespace {

TEST(Bfgs, ClimbsRosenbrocksRidge) {
  Bfgs bfgs(Vector{{-1.2, 1}}, Vector::Ones(2), 1e-12, 200);
  while (!bfgs.is_done()) {
    const double x = bfgs.trial()[0];
    const double gap = bfgs.trial()[1] - x * x;
    bfgs.report(-100 * gap * gap - (1 - x) * (1 - x), Vector{{400 * x * gap + 2 * (1 - x), -200 * gap}});
  }
  EXPECT_TRUE(bfgs.has_converged());
  EXPECT_TRUE(bfgs.position().isApprox(Vector::Ones(2), 1e-5));
}

TEST(Bfgs, AFailedEvaluationIsNeverTheBestPoint) {
  Bfgs bfgs(Vector::Zero(1), Vector::Ones(1), 1e-6, 200);
  while (!bfgs.is_done()) bfgs.report(bfgs.trial()[0] < 3 ? bfgs.trial()[0] : -HUGE_VAL, Vector::Ones(1));
  EXPECT_LT(bfgs.position()[0], 3);
  EXPECT_GT(bfgs.value(), 2.99);
}

TEST(Scouts, FindBothRootsWithTheirMasses) {
  Problem problem("x ~ normal(0.25, 2)\nobserve y ~ normal(x^2, 0.01)", "y\n4\n", Coordinates::unconstrained);
  Streams streams(1);
  const Matrix prior = draw_prior(problem.target, 64, default_anchors(problem.model), {}, streams);
  Scouts scouts(Landscape(problem.target), prior);
  scouts.search(prior, true);
  const std::vector<Peak> peaks = scouts.peaks();
  ASSERT_EQ(peaks.size(), 2);
  EXPECT_NEAR(peaks[0].shape.mean[0], 2, 1e-4);
  EXPECT_NEAR(peaks[1].shape.factor(0, 0), 0.0025, 1e-5);
  EXPECT_NEAR(peaks[0].log_mass - peaks[1].log_mass, 0.25, 1e-3);
  EXPECT_EQ(peaks[0].finders + peaks[1].finders, 64);
}

}  // namespace
}  // namespace shoal::testing
