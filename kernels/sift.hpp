// One pass over a batch of an ensemble's values, which keeps what its means and quantiles need. A work item
// is one of a few lanes of one band, and takes every so-many-th trajectory.
#pragma once

#include "kernels/entry.hpp"

namespace shoal::kernel {

SHOAL_INLINE void sift(const SiftArguments& arguments, const Item& item) {
  const Index lanes = arguments.grid.chains;
  const Scalar* bounds = arguments.bounds.data() + item.segment * bounds_per_band;
  const Scalar* values =
      arguments.values.values.data() + arguments.sources[item.segment] * arguments.values.stride;
  Scalar* pockets = arguments.pockets.data() + item.segment * arguments.capacity * lanes + item.column;
  const Cells cells = Cells(arguments.sums, item).from(item.segment * sift_rows);

  Real sums[sift_rows];
  SHOAL_UNROLL
  for (int k = 0; k < sift_rows; ++k) sums[k] = arguments.is_first != 0 ? splat(0) : cells[k];
  for (Index slot = 0; arguments.is_first != 0 && slot < arguments.capacity; ++slot)
    store(pockets + slot * lanes, infinity());

  for (Index first = item.column; first < arguments.count; first += lanes) {
    const Real x = load(values + first);
    const Mask counts = is_finite(x) & (lane_numbers() + first < arguments.count);
    const Real offset = select(counts, x - bounds[0], splat(0));
    sums[sift_count] += indicator(counts);
    sums[sift_sum] += offset;
    sums[sift_squares] += offset * offset;
    Mask inside = no_lanes();
    SHOAL_UNROLL
    for (int w = 0; w < sift_windows; ++w) {
      const Mask below = x <= bounds[1 + 2 * w];
      sums[sift_below + w] += indicator(counts & below);
      inside = inside | (!below & (x < bounds[2 + 2 * w]));
    }
    inside = inside & counts & (sums[sift_kept] < static_cast<Scalar>(arguments.capacity));
    if (!any(inside)) continue;
    scatter(pockets, to_int(sums[sift_kept]) * lanes + lane_numbers(), inside, x);
    sums[sift_kept] += indicator(inside);
  }
  SHOAL_UNROLL
  for (int k = 0; k < sift_rows; ++k) cells.set(k, sums[k]);
}

}  // namespace shoal::kernel

SHOAL_ENTRY(shoal_sift, shoal::kernel::SiftArguments, shoal::kernel::sift)
