// Takes a summit to full precision by damped Newton steps, and says what the curvature there determines.
#pragma once

#include "host/inference/landscape.hpp"

namespace shoal {

struct Refined {
  /// What is known of a coordinate at the optimum.
  enum Standing { determined, at_bound, unidentified, at_kink, unsettled };

  Vector place;
  double value = -HUGE_VAL;
  double noise = 0;  ///< Differences of value smaller than this mean nothing.
  std::vector<Standing> standings;
  /// R with R R' the inverse of minus the Hessian, in the directions where that exists.
  Matrix root;
  /// Columns that span the directions where it does not.
  Matrix blind;

  bool has(Standing standing) const { return std::ranges::count(standings, standing) > 0; }
};

/// `typical` is a place well inside the bounds, and `scales` are the sizes of large steps.
Refined refine(const Landscape& landscape, const Vector& start, const Vector& typical, const Vector& scales);

}  // namespace shoal
