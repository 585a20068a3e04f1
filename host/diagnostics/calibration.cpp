#include "host/diagnostics/calibration.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/quantiles.hpp"

namespace shoal {

double fractional_rank(const Eigen::VectorXd& draws, double truth, double jitter) {
  const auto below = static_cast<double>((draws.array() < truth).count());
  const auto equal = static_cast<double>((draws.array() == truth).count());
  return (below + jitter * (equal + 1)) / static_cast<double>(draws.size() + 1);
}

std::vector<RankTest> test_ranks(const Eigen::MatrixXd& ranks, const std::vector<std::string>& variables) {
  const auto count = static_cast<double>(ranks.rows());
  std::vector<RankTest> tests;
  for (Eigen::Index k = 0; k < ranks.cols(); ++k) {
    Eigen::ArrayXd sorted = ranks.col(k);
    std::ranges::sort(sorted);
    const Eigen::ArrayXd scores = sorted.unaryExpr([](double rank) { return kernel::normal_quantile(rank); });
    const double squares = scores.square().sum();
    const double gap =
        (sorted - Eigen::ArrayXd::LinSpaced(ranks.rows(), 0.5, count - 0.5) / count).abs().maxCoeff() +
        0.5 / count;
    // Each is one tail's log probability: normal, chi-squared, and the bound of Dvoretzky, Kiefer and
    // Wolfowitz.
    const double least = std::min({kernel::log_normal_cdf(-std::abs(scores.mean()) * std::sqrt(count)),
                                   kernel::log_gamma_p(count / 2, squares / 2),
                                   kernel::log_gamma_q(count / 2, squares / 2), -2 * count * gap * gap});
    tests.push_back({variables[k], -scores.mean(), std::sqrt(count / (scores - scores.mean()).square().sum()),
                     std::min(1.0, 6 * static_cast<double>(ranks.cols()) * std::exp(least))});
  }
  return tests;
}

std::vector<std::string> calibration_problems(const std::vector<RankTest>& tests) {
  std::vector<std::string> problems;
  for (const RankTest& test : tests)
    if (test.p_value < calibration_false_alarm_rate)
      problems.push_back(
          fmt::format("'{}' is not calibrated (p = {:.1g}): its posteriors lie {:+.2f} sd from the truth, "
                      "and are {:.2f} times as wide as they should be.",
                      test.variable, test.p_value, test.bias, test.width));
  return problems;
}

}  // namespace shoal
