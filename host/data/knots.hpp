// An interpolated column as a function of time. It keeps its first and last values beyond them.
#pragma once

#include <array>

#include "host/model/dynamics.hpp"

namespace shoal {

struct Knots {
  syntax::Interpolation kind = syntax::Interpolation::none;
  std::vector<std::pair<double, double>> points;  ///< Time and value, by time and then in the table's order.

  /// NaN if there are no points.
  double at(double time) const;
  /// The Piece that holds from just after `time` until the next point.
  std::array<double, piece_size> after(double time) const;
};

}  // namespace shoal
