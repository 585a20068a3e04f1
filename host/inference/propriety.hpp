// Signs of a posterior with infinite mass, on which chains can look as if they had converged.
#pragma once

#include "host/inference/metric.hpp"
#include "host/inference/target.hpp"

namespace shoal {

/// A problem to report, if there is one. With `has_failed`, any flat prior is named as a suspect.
std::optional<std::string> improper_posterior(Target& target, const Matrix& positions, const Metric& metric,
                                              bool has_failed);

}  // namespace shoal
