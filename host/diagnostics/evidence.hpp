// The log evidence, by bridge sampling between the posterior and the jump proposal.
#pragma once

#include "host/diagnostics/summary.hpp"

namespace shoal {

/// Each ratio is log(unnormalised posterior / proposal): at the chains' draws, and at as many draws of the
/// proposal. Empty if the two overlap too little for an estimate.
std::optional<Estimate> bridge_evidence(const Eigen::VectorXd& at_chains, const Eigen::VectorXd& at_proposals,
                                        DrawShape shape);

}  // namespace shoal
