#include "host/diagnostics/evidence.hpp"

#include "host/diagnostics/statistics.hpp"

namespace shoal {

// Meng and Wong's (1996) optimal bridge, with the error by the delta method.
std::optional<Estimate> bridge_evidence(const Eigen::VectorXd& at_chains, const Eigen::VectorXd& at_proposals,
                                        DrawShape shape) {
  double estimate = quantile(at_chains, 0.5);
  for (int iteration = 0; iteration < 200; ++iteration) {
    const Eigen::VectorXd chains = 1 / (1 + (at_chains.array() - estimate).exp());
    const Eigen::VectorXd proposals = 1 / (1 + (estimate - at_proposals.array()).exp());
    const double change = std::log(proposals.mean() / chains.mean());
    estimate += change;
    if (!(std::abs(change) < 1e-5)) continue;
    const double error =
        std::sqrt(variance(proposals) / static_cast<double>(shape.size()) + variance_of_mean(chains, shape)) /
        chains.mean();
    return error < 0.3 ? std::optional(Estimate{estimate, error}) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace shoal
