// The few definitions that let one kernel source serve the host compiler and NVRTC, which has no
// standard headers.
#pragma once

#ifdef __CUDACC_RTC__
#define SHOAL_INLINE __device__ __forceinline__
#define SHOAL_FUNCTION __device__ inline
#define SHOAL_OUTLINE __device__ __noinline__
#define SHOAL_LARGE(name, count) Real name[count]
#else
#define SHOAL_INLINE inline __attribute__((always_inline))
#define SHOAL_FUNCTION inline
#define SHOAL_OUTLINE inline __attribute__((noinline))
/// A local array that could overflow a CPU thread's stack. Hiding its address keeps the compiler from asking
/// for that again in every loop.
#define SHOAL_LARGE(name, count)                \
  static thread_local Real name##_cells[count]; \
  Real*(name) = name##_cells;                   \
  asm("" : "+r"(name))
#endif

#if defined(__CUDACC_RTC__) || defined(__clang__)
#define SHOAL_UNROLL _Pragma("unroll")
#define SHOAL_ROLL _Pragma("unroll 1")
#else
#define SHOAL_UNROLL _Pragma("GCC unroll 32")
#define SHOAL_ROLL _Pragma("GCC unroll 1")
#endif

namespace shoal::kernel {

using Scalar = double;
using Index = long long;
using Word = unsigned long long;

/// A CPU thread's room for reverse mode's tape: a ring of 64 MB, and a record that runs past its end.
constexpr Index spare_bytes = 72 << 20;

constexpr Scalar half_log_two_pi = 0.91893853320467274178;

}  // namespace shoal::kernel
