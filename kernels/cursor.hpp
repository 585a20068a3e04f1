// Reading a segment's records: all lanes at one record, or each lane at its own.
#pragma once

#include "kernels/entry.hpp"

namespace shoal::kernel {

struct SharedRow {
  const Scalar* values;
  SHOAL_INLINE Real operator[](int column) const { return splat(values[column]); }
};

struct LaneRows {
  const Scalar* values;
  Int offsets;
  SHOAL_INLINE Real operator[](int column) const { return gather(values + column, offsets); }
};

/// Each lane's place among records that are in time order, with the time in their first column.
template <int Columns>
class Cursor {
 public:
  Int at;
  Real time;  ///< Infinite past the last record.

  SHOAL_INLINE Cursor(const Records& records, Index segment)
      : values_(records.values.data()), first_(records.ranges[segment]), end_(records.ranges[segment + 1]) {
    move_to(Int{} + first_);
  }

  SHOAL_INLINE Index size() const { return end_ - first_; }
  SHOAL_INLINE Scalar last_time() const { return values_[(end_ - 1) * Columns]; }
  SHOAL_INLINE void advance(Mask mask) { move_to(mask ? at + 1 : at); }

  /// Lanes that are past the last record get the first.
  SHOAL_INLINE LaneRows row() const { return {values_, (at < end_ ? at : Int{} + first_) * Columns}; }

 private:
  SHOAL_INLINE void move_to(Int record) {
    at = record;
    time = first_ < end_ ? select(at < end_, row()[0], infinity()) : infinity();
  }

  const Scalar* values_;
  Index first_;
  Index end_;
};

}  // namespace shoal::kernel
