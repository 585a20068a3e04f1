// Elementary functions on lanes: CUDA's on the GPU, SLEEF's on CPU vectors, and libm's at width 1.
#pragma once

#include "kernels/lanes.hpp"

#ifdef __CUDACC_RTC__
#define SHOAL_SCALAR(name) ::name
#else
#define SHOAL_SCALAR(name) __builtin_##name
#endif

// SLEEF's "finz" and "cinz" variants give each lane the same bits whatever its neighbours hold. They are
// declared here because SLEEF's header takes longer to compile than a model does.
#if SHOAL_WIDTH == 8
#define SHOAL_SLEEF(name, ulp) Sleef_finz_##name##d8_##ulp##avx512f
#elif SHOAL_WIDTH == 4
#define SHOAL_SLEEF(name, ulp) Sleef_finz_##name##d4_##ulp##avx2
#elif defined(__aarch64__)
#define SHOAL_SLEEF(name, ulp) Sleef_finz_##name##d2_##ulp##advsimd
#else
#define SHOAL_SLEEF(name, ulp) Sleef_cinz_##name##d2_##ulp##sse2
#endif

namespace shoal::kernel {

#if SHOAL_WIDTH == 1
#define SHOAL_MATH(name, ulp) \
  SHOAL_INLINE Real name(Real x) { return SHOAL_SCALAR(name)(x); }
#else
#define SHOAL_MATH(name, ulp)                                          \
  extern "C" __attribute__((const)) Real SHOAL_SLEEF(name, ulp)(Real); \
  SHOAL_INLINE Real name(Real x) { return SHOAL_SLEEF(name, ulp)(x); }
#endif

SHOAL_MATH(exp, u10)
SHOAL_MATH(expm1, u10)
SHOAL_MATH(log, u35)
SHOAL_MATH(log1p, u10)
SHOAL_MATH(sin, u35)
SHOAL_MATH(cos, u35)
SHOAL_MATH(tan, u35)
SHOAL_MATH(atan, u35)
SHOAL_MATH(erf, u10)

#if SHOAL_WIDTH == 1
SHOAL_INLINE Real pow(Real x, Real y) { return SHOAL_SCALAR(pow)(x, y); }
#else
extern "C" __attribute__((const)) Real SHOAL_SLEEF(pow, u10)(Real, Real);

/// A Hill function and its derivatives share one log this way, and SLEEF's own pow is several times as slow.
/// The relative error is that of rounding y log x.
SHOAL_INLINE Real pow(Real x, Real y) {
  const Real exponent = y * log(x);
  const Mask is_special = !is_finite(exponent);
  const Real power = exp(exponent);
  return any(is_special) ? select(is_special, SHOAL_SLEEF(pow, u10)(x, y), power) : power;
}
#endif

SHOAL_INLINE Real sqrt(Real x) {
  return each_lane([](Scalar lane) { return SHOAL_SCALAR(sqrt)(lane); }, x);
}

SHOAL_INLINE Real floor(Real x) {
  return each_lane([](Scalar lane) { return SHOAL_SCALAR(floor)(lane); }, x);
}

/// The polynomial with these coefficients, the constant first.
template <class... Higher>
SHOAL_INLINE Real polynomial(Real x, Scalar constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
    return constant + x * polynomial(x, higher...);
  }
}

#if SHOAL_WIDTH == 1
SHOAL_MATH(tanh, u35)
#else
/// A network spends most of its time here, and a call to SLEEF would keep its units from overlapping. With
/// -2|x| = k log 2 + r, this is -m / (2 + m) for m = 2^k expm1(r) + 2^k - 1. It is good to 4 ulp.
SHOAL_INLINE Real tanh(Real x) {
  constexpr Scalar rounder = 0x1.8p52 + 1023;  // Leaves k, with an exponent's bias, in the low bits of a sum.
  const Real z = larger(splat(-80), -2.0 * abs(x));
  const Real rounded = z * 1.4426950408889634 + rounder;
  const Real k = rounded - rounder;
  const Real r = z - k * 0x1.62e42fefp-1 - k * 0x1.473de6af278edp-34;
  const Real square = r * r;
  const Real even =
      polynomial(square, 1.0 / 2, 1.0 / 24, 1.0 / 720, 1.0 / 40320, 1.0 / 3628800, 1.0 / 479001600);
  const Real odd =
      polynomial(square, 1.0 / 6, 1.0 / 120, 1.0 / 5040, 1.0 / 362880, 1.0 / 39916800, 1.0 / 6227020800);
  const Real power = reinterpret<Real>(reinterpret<Bits>(rounded) << 52);
  const Real m = power * (r + square * (even + r * odd)) + (power - 1.0);
  return reinterpret<Real>(reinterpret<Bits>(abs(m) / (2.0 + m)) |
                           (reinterpret<Bits>(x) & 0x8000000000000000ULL));
}
#endif

/// tangent * slope, but 0 where the tangent is 0: what does not move has no effect, even through an
/// infinite slope such as that of sqrt at 0.
SHOAL_INLINE Real scale(Real tangent, Real slope) {
  return select(tangent == 0.0, splat(0), tangent * slope);
}

/// a * b, but 0 where either is 0.
SHOAL_INLINE Real product(Real a, Real b) { return select((a != 0.0) & (b != 0.0), a * b, splat(0)); }

/// The language's min and max, which pass on a NaN in either argument.
SHOAL_INLINE Real min(Real a, Real b) { return select(a != a, a, smaller(a, b)); }
SHOAL_INLINE Real max(Real a, Real b) { return select(a != a, a, larger(a, b)); }

/// The language's `if`. A NaN condition gives NaN, so that a failure is not hidden by a branch.
SHOAL_INLINE Real choose(Real condition, Real yes, Real no) {
  return select(condition != condition, condition, select(condition != 0.0, yes, no));
}

SHOAL_INLINE Real less(Real a, Real b) { return select(a < b, splat(1), select(a >= b, splat(0), a + b)); }
SHOAL_INLINE Real equal(Real a, Real b) { return select((a != a) | (b != b), a + b, indicator(a == b)); }

/// log(exp(a) + exp(b)).
SHOAL_INLINE Real log_sum_exp(Real a, Real b) {
  const Real top = larger(a, b);
  return select(top == -infinity(), top, top + log1p(exp(-abs(a - b))));
}

SHOAL_INLINE Real softplus(Real x) { return log_sum_exp(splat(0), x); }

/// log2 of a positive number to within 0.09, and its inverse, read off the exponent bits.
/// Numbers from 4096 to 8192 hold the bits in fixed point, as AVX2 cannot convert 64-bit integers.
SHOAL_INLINE Real rough_log2(Real x) {
  return reinterpret<Real>((reinterpret<Bits>(x) >> 12U) | reinterpret<Bits>(splat(4096))) -
         (4096.0 + 1023.0);
}
SHOAL_INLINE Real rough_exp2(Real x) {
  return reinterpret<Real>(reinterpret<Bits>(x + (4096.0 + 1023.0)) << 12U);
}

/// 1 / x to within 6%, for positive x, without waiting for a division. 0 for infinity.
SHOAL_INLINE Real rough_reciprocal(Real x) {
  return larger(reinterpret<Real>(0x7fde623822fc16e6LL - reinterpret<Int>(x)), splat(0));
}

}  // namespace shoal::kernel
