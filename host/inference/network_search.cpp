#include "host/inference/network_search.hpp"

namespace shoal {

std::vector<Summit> search_weights(const Landscape& landscape, const Matrix& starts, int evaluations,
                                   const Progress& progress) {
  const Matrix places = landscape.unfold(starts);
  std::vector<Summit> summits =
      climb(landscape, places, landscape.scales(places), true, progress, evaluations);
  const double least =
      summits.front().value - 10 - 0.1 * static_cast<double>(landscape.target().schedule().observations());
  std::erase_if(summits, [&](const Summit& summit) { return summit.value < least; });
  landscape.target().allow_steps(std::isfinite(least) ? summits.front().steps : 0);
  return summits;
}

}  // namespace shoal
