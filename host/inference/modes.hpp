// Sorts draws into the posterior's separate modes.
#pragma once

#include "host/inference/mixture.hpp"

namespace shoal {

struct ModeOfDraws {
  Vector peak;     ///< The position of its heaviest peak.
  Vector members;  ///< 1 for each draw that it holds, and 0 for the others.
};

/// Each draw goes to the nearest of the scouts' peaks, which come heaviest first. Peaks with no gap in the
/// draws between them, as along a curved ridge, are one mode. Modes with hardly any draws are left out, and
/// the heaviest comes first.
std::vector<ModeOfDraws> find_modes(const Mixture& peaks, const Matrix& positions);

}  // namespace shoal
