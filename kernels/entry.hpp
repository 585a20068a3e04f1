// Turns a function of one work item into a kernel that a backend can launch.
#pragma once

#include "kernels/status.hpp"

namespace shoal::kernel {

/// One thread's work on the GPU; `width` neighbouring chains on the CPU.
struct Item {
  Index segment;
  Index column;           ///< Of the first lane.
  void* spare = nullptr;  ///< On a CPU, `spare_bytes` of the thread's own.
};

/// An item's own columns of some Rows.
class Cells {
 public:
  SHOAL_INLINE Cells(const Rows& rows, const Item& item)
      : first_(rows.values.data() + item.column), stride_(rows.stride) {}

  SHOAL_INLINE Real operator[](Index row) const { return load(first_ + row * stride_); }
  SHOAL_INLINE void set(Index row, Real x) const { store(first_ + row * stride_, x); }
  SHOAL_INLINE void set(Index row, Mask mask, Real x) const { set(row, select(mask, x, (*this)[row])); }
  SHOAL_INLINE void add(Index row, Real x) const { set(row, (*this)[row] + x); }

  /// Each lane reads or writes a row of its own.
  SHOAL_INLINE Real at(Int row) const { return gather(first_, row * stride_ + lane_numbers()); }
  SHOAL_INLINE void set_at(Int row, Mask mask, Real x) const {
    scatter(first_, row * stride_ + lane_numbers(), mask, x);
  }

  /// The same columns, from `row` on.
  SHOAL_INLINE Cells from(Index row) const {
    Cells later = *this;
    later.first_ += row * stride_;
    return later;
  }

  SHOAL_INLINE void copy(const Cells& source, Index rows, Mask mask) const {
    for (Index row = 0; row < rows; ++row) set(row, mask, source[row]);
  }

 private:
  Scalar* first_;
  Index stride_;
};

}  // namespace shoal::kernel

#define SHOAL_ENTRY SHOAL_DEVICE_ENTRY
#ifdef SHOAL_GPU
#define SHOAL_DEVICE_ENTRY SHOAL_GPU_ENTRY
#define SHOAL_GPU_ENTRY(name, Arguments, function)                                                \
  extern "C" __global__ void name(const Arguments arguments) {                                    \
    const shoal::kernel::Grid grid = arguments.grid;                                              \
    const auto thread = static_cast<shoal::kernel::Index>(blockIdx.x) * blockDim.x + threadIdx.x; \
    if (thread / grid.chains < grid.segments && grid.is_own(thread % grid.chains))                \
      function(arguments, {thread / grid.chains, thread % grid.chains});                          \
  }
#else
#define SHOAL_DEVICE_ENTRY(name, Arguments, function)                                                      \
  extern "C" __attribute__((visibility("default"))) void name(                                             \
      const Arguments* arguments, shoal::kernel::Index segment, shoal::kernel::Index chain, void* spare) { \
    if (arguments->grid.is_own(chain)) function(*arguments, {segment, chain, spare});                      \
  }
#endif
