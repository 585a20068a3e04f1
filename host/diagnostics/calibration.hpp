// Simulation-based calibration (Talts et al., 2018): if data come from the prior, then the true value's rank
// among the posterior's draws is uniform.
#pragma once

#include <Eigen/Core>

#include "shoal/results.hpp"

namespace shoal {

constexpr double calibration_false_alarm_rate = 0.01;

/// The share of independent draws that lie below the truth. A uniform `jitter` breaks ties and makes it
/// continuous.
double fractional_rank(const Eigen::VectorXd& draws, double truth, double jitter);

/// `ranks` has a row for each replicate and a column for each variable. Each column gets three tests: of the
/// mean and the variance of its normal scores, and of its whole distribution. The p-values are adjusted for
/// all of them.
std::vector<RankTest> test_ranks(const Eigen::MatrixXd& ranks, const std::vector<std::string>& variables);

/// What the tests that fail say about the sampler.
std::vector<std::string> calibration_problems(const std::vector<RankTest>& tests);

}  // namespace shoal
