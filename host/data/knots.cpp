#include "host/data/knots.hpp"

#include <algorithm>

namespace shoal {

double Knots::at(double time) const {
  if (points.empty() || std::isnan(time)) return NAN;
  if (kind == syntax::Interpolation::next)
    return std::min(std::ranges::lower_bound(points, time, {}, &std::pair<double, double>::first),
                    points.end() - 1)
        ->second;
  const auto [value, slope, origin] = after(time);
  return value + slope * (time - origin);
}

std::array<double, piece_size> Knots::after(double time) const {
  const auto next = std::ranges::upper_bound(points, time, {}, &std::pair<double, double>::first);
  if (next == points.end()) return {points.back().second};
  if (next == points.begin() || kind == syntax::Interpolation::next) return {next->second};
  const auto [origin, value] = next[-1];
  if (kind == syntax::Interpolation::previous || value == next->second) return {value};
  return {value, (next->second - value) / (next->first - origin), origin};
}

}  // namespace shoal
