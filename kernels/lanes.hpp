// The lane vocabulary. A Real holds one number for each of `width` chains: a vector on the CPU, a plain
// double on the GPU. Kernels never branch on a lane's value; they compute a Mask and `select`.
#pragma once

#include "kernels/portable.hpp"

#ifndef SHOAL_WIDTH
#define SHOAL_WIDTH 1
#endif

namespace shoal::kernel {

constexpr int width = SHOAL_WIDTH;

#if SHOAL_WIDTH == 1

using Real = Scalar;
using Int = Index;
using Bits = Word;
using Mask = bool;

SHOAL_INLINE bool any(Mask mask) { return mask; }
SHOAL_INLINE Real to_real(Int x) { return static_cast<Real>(x); }
SHOAL_INLINE Int to_int(Real x) { return static_cast<Int>(x); }
SHOAL_INLINE Int lane_numbers() { return 0; }
SHOAL_INLINE Real load(const Scalar* from) { return *from; }
SHOAL_INLINE void store(Scalar* to, Real x) { *to = x; }
SHOAL_INLINE Real gather(const Scalar* base, Int index) { return base[index]; }

/// Lane k writes to base[index[k]], where the mask is set.
SHOAL_INLINE void scatter(Scalar* base, Int index, Mask mask, Real x) {
  if (mask) base[index] = x;
}

/// Applies a scalar function lane by lane, for what cannot be written without branches.
template <class Function, class... Arguments>
SHOAL_INLINE Real each_lane(Function function, Arguments... arguments) {
  return function(arguments...);
}

#else

using Real = Scalar __attribute__((vector_size(8 * SHOAL_WIDTH)));
using Bits = Word __attribute__((vector_size(8 * SHOAL_WIDTH)));
using Int = Index __attribute__((vector_size(8 * SHOAL_WIDTH)));
using Mask = decltype(Real{} < Real{});

SHOAL_INLINE bool any(Mask mask) {
#if SHOAL_WIDTH == 8
  return __builtin_ia32_cvtq2mask512(Int(mask)) != 0;
#elif SHOAL_WIDTH == 4
  return __builtin_ia32_movmskpd256(Real(mask)) != 0;
#else
  return (mask[0] | mask[1]) != 0;
#endif
}

SHOAL_INLINE Real to_real(Int x) { return __builtin_convertvector(x, Real); }
SHOAL_INLINE Int to_int(Real x) { return __builtin_convertvector(x, Int); }

SHOAL_INLINE Int lane_numbers() {
  Int numbers{};
  SHOAL_UNROLL
  for (int k = 0; k < width; ++k) numbers[k] = k;
  return numbers;
}

SHOAL_INLINE Real load(const Scalar* from) {
  Real x;
  __builtin_memcpy(&x, from, sizeof x);
  return x;
}

SHOAL_INLINE void store(Scalar* to, Real x) { __builtin_memcpy(to, &x, sizeof x); }

SHOAL_INLINE Real gather(const Scalar* base, Int index) {
#if SHOAL_WIDTH == 8
  return Real{base[index[0]], base[index[1]], base[index[2]], base[index[3]],
              base[index[4]], base[index[5]], base[index[6]], base[index[7]]};
#elif SHOAL_WIDTH == 4
  return Real{base[index[0]], base[index[1]], base[index[2]], base[index[3]]};
#else
  return Real{base[index[0]], base[index[1]]};
#endif
}

SHOAL_INLINE void scatter(Scalar* base, Int index, Mask mask, Real x) {
#if SHOAL_WIDTH == 8
  __builtin_ia32_scatterdiv8df(base, __builtin_ia32_cvtq2mask512(Int(mask)), index, x, 8);
#else
  // The other lanes write to a spare place, since a branch on each would often be mispredicted.
  Scalar spare = 0;
  const Bits places = mask ? reinterpret_cast<Word>(base) + Bits(index) * sizeof(Scalar)
                           : Bits{} + reinterpret_cast<Word>(&spare);
  SHOAL_UNROLL
  for (int k = 0; k < width; ++k)
    *reinterpret_cast<Scalar*>(places[k]) = x[k];  // NOLINT(performance-no-int-to-ptr)
#endif
}

template <class Function, class... Arguments>
SHOAL_INLINE Real each_lane(Function function, Arguments... arguments) {
  Real result{};
  SHOAL_UNROLL
  for (int k = 0; k < width; ++k) result[k] = function(arguments[k]...);
  return result;
}

#endif

template <class To, class From>
SHOAL_INLINE To reinterpret(From from) {
  To to;
#ifdef __CUDACC_RTC__
  memcpy(&to, &from, sizeof to);
#else
  __builtin_memcpy(&to, &from, sizeof to);
#endif
  return to;
}

/// The same number in every lane. Subtracting zero keeps the sign of -0.
SHOAL_INLINE Real splat(Scalar x) { return x - Real{}; }
SHOAL_INLINE Real select(Mask mask, Real yes, Real no) { return mask ? yes : no; }
SHOAL_INLINE Real indicator(Mask mask) { return select(mask, splat(1), splat(0)); }
SHOAL_INLINE Mask no_lanes() { return splat(0) != 0.0; }
SHOAL_INLINE Real infinity() { return reinterpret<Real>(Bits{} + 0x7ff0000000000000ULL); }
SHOAL_INLINE Real not_a_number() { return reinterpret<Real>(Bits{} + 0x7ff8000000000000ULL); }
SHOAL_INLINE Real abs(Real x) { return reinterpret<Real>(reinterpret<Bits>(x) & 0x7fffffffffffffffULL); }
SHOAL_INLINE Mask is_finite(Real x) { return abs(x) < infinity(); }

/// These give `b` where either is NaN, as the processor's instructions do.
SHOAL_INLINE Real larger(Real a, Real b) { return a > b ? a : b; }
SHOAL_INLINE Real smaller(Real a, Real b) { return a < b ? a : b; }

/// A fixed number of Reals, which may be none.
template <int Size>
using Reals = Real[Size > 0 ? Size : 1];

}  // namespace shoal::kernel
