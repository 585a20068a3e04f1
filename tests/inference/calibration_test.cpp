// The rank tests: how often they cry wolf, and that they catch a sampler which is biased on purpose.
#include "host/diagnostics/calibration.hpp"

#include <fmt/format.h>

#include "tests/support/expect.hpp"

namespace shoal::testing {
namespace {

TEST(Calibration, UniformRanksFailAtMostOnceInAHundredRuns) {
  Streams streams(1);
  constexpr int runs = 2000;
  int alarms = 0;
  for (int run = 0; run < runs; ++run)
    alarms +=
        calibration_problems(test_ranks(streams.uniforms(400).reshaped(100, 4), {"a", "b", "c", "d"})).empty()
            ? 0
            : 1;
  EXPECT_GT(alarms, 0);
  EXPECT_LT(alarms, 0.01 * runs + 4 * std::sqrt(0.01 * runs));
}

/// The data are y = m + noise of sd 1, and the sampler is given a likelihood that may be wrong.
TEST(Calibration, ASamplerThatIsShiftedTooNarrowOrTooWideFails) {
  const auto problems = [](double shift, double sd) {
    Streams streams(2);
    Matrix ranks(200, 1);
    for (Index k = 0; k < ranks.rows(); ++k) {
      const double truth = 5 * streams.normal();
      Problem problem(fmt::format("m ~ normal(0, 5)\nobserve y ~ normal(m + {}, {})", shift, sd),
                      fmt::format("y\n{}\n", truth + streams.normal()), Coordinates::unconstrained);
      ranks(k, 0) = fractional_rank(
          problem.sample({.seed = static_cast<kernel::Word>(k), .draws = 1}).variables.column(0), truth,
          streams.uniform());
    }
    return calibration_problems(test_ranks(ranks, {"m"})).size();
  };
  EXPECT_EQ(problems(0, 1), 0);
  EXPECT_EQ(problems(0.5, 1), 1);
  EXPECT_EQ(problems(0, 0.65), 1);
  EXPECT_EQ(problems(0, 1.5), 1);
}

}  // namespace
}  // namespace shoal::testing
