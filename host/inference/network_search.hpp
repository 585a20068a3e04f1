// The search for good weights. A network has too many optima to list, and most are copies of each other, so
// all that is wanted of it is the best few.
#pragma once

#include "host/inference/climb.hpp"
#include "host/inference/streams.hpp"

namespace shoal {

/// Climbs from each of `starts`, which are positions, for `evaluations` steps. Gives the summits that fit
/// about as well as the best, highest first.
std::vector<Summit> search_weights(const Landscape& landscape, const Matrix& starts, int evaluations,
                                   const Progress& progress);

}  // namespace shoal
