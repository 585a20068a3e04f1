#include "host/inference/adaptation.hpp"

#include <algorithm>

namespace shoal {
namespace {

constexpr int longest_trajectory = 256;

/// One less the lag-one autocorrelation, for the worst column.
double least_decorrelation(const Eigen::ArrayXXd& before, const Eigen::ArrayXXd& after,
                           const Vector& acceptance) {
  const Eigen::ArrayXXd change = (after - before).square().colwise() * acceptance.array();
  const auto variance = (before.rowwise() - before.colwise().mean()).square().colwise().mean();
  return (change.isFinite().select(change, 0).colwise().mean() / (2 * variance + 1e-300)).minCoeff();
}

}  // namespace

double first_step_size(Index dimension, bool uses_gradient) {
  return uses_gradient ? 1.2 * std::pow(dimension, -0.25) : 2.4 / std::sqrt(dimension);
}

Tallies iterate_and_adapt(Chains& chains, Tuning& tuning, int caution) {
  chains.tune(tuning);
  chains.iterate();
  const Tallies tallies = chains.take_tallies();
  const double acceptance = tallies.per_move(kernel::tally_acceptance);
  // One step in five is small and nearly always accepted, which the aims allow for.
  const double aim = chains.uses_gradient() ? 1 - 0.2 / (1 + caution) : 0.38;
  const double ratio = std::pow((1.001 - aim) / (1.001 - acceptance), chains.uses_gradient() ? 0.35 : 1.2);
  tuning.step_size *= acceptance < 0.15 ? 0.25 : std::min(ratio, 1.5);
  tuning.step_size = std::clamp(tuning.step_size, 1e-8, 3.0);
  return tallies;
}

Tallies iterate_below_cliff(Chains& chains, Tuning& tuning, int caution) {
  chains.tune(tuning);
  chains.iterate();
  const Tallies tallies = chains.take_tallies();
  const double loss = 1 - tallies.per_move(kernel::tally_acceptance) +
                      20 * (1 + caution) * tallies.per_move(kernel::tally_divergences);
  tuning.step_size *= std::max(0.75, std::exp(0.3 * (0.13 - loss)));
  return tallies;
}

double probe_length(Chains& chains, const Matrix& centres, double jump_acceptance) {
  const Eigen::ArrayXXd before = chains.points().positions() - centres;
  int length = 0;
  int best_length = 1;
  double best_score = 0;
  chains.probe([&](const Matrix& positions, const Vector& acceptance) {
    const Eigen::ArrayXXd after = positions - centres;
    const double moved = std::min({least_decorrelation(before, after, acceptance),
                                   least_decorrelation(before.square(), after.square(), acceptance), 1.0});
    // Jumps help least where the chains need help most, in the tails, so they get half credit.
    const double correlation = (1 - moved) * (1 - 0.5 * jump_acceptance);
    const double score = (1 - correlation) / (1 + correlation) / (++length + 1);
    if (score > best_score) {
      best_score = score;
      best_length = length;
    }
    // No longer trajectory can win once even perfect mixing would score less.
    const bool can_improve = 1.0 / (length + 2) > best_score;
    return can_improve && length < std::min(3 * best_length + 8, longest_trajectory);
  });
  chains.take_tallies();
  return best_length;
}

}  // namespace shoal
