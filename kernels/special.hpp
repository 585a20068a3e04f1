// Special functions behind the distributions' densities and tail probabilities.
#pragma once

#include "kernels/math.hpp"

#ifndef __CUDACC_RTC__
extern "C" double lgamma_r(double, int*) noexcept;  // NOLINT(readability-*): kernels include no system header
#endif

namespace shoal::kernel {

/// log Γ(x) less Stirling's (x - 1/2) log x - x + log √(2π), for x > 0. Differences of log Γ written with
/// this remainder do not cancel when x is large. Small x is first moved up by 10 (DLMF 5.5.1, 5.11.1).
SHOAL_FUNCTION Real stirling_error(Real x) {
  const Mask small = x < 10.0;
  const Real z = select(small, x + 10.0, x);
  const Real r = 1.0 / z;
  const Real s = r * r;
  const Real tail = 1.0 / 1680 - s * (1.0 / 1188 - s * (691.0 / 360360));
  const Real series = r * (1.0 / 12 - s * (1.0 / 360 - s * (1.0 / 1260 - s * tail)));
  if (!any(small)) return series;
  Real rising = x + 1.0;
  SHOAL_UNROLL
  for (int k = 2; k < 10; ++k) rising *= x + Scalar(k);
  return select(small, series + (z - 0.5) * log(z) - 10.0 - (x + 0.5) * log(x) - log(rising), series);
}

/// The derivative of stirling_error: ψ(x) - log x + 1/(2x).
SHOAL_FUNCTION Real stirling_error_slope(Real x) {
  const Mask small = x < 10.0;
  const Real z = select(small, x + 10.0, x);
  const Real s = 1.0 / (z * z);
  const Real tail = 1.0 / 240 - s * (1.0 / 132 - s * (691.0 / 32760));
  const Real series = -s * (1.0 / 12 - s * (1.0 / 120 - s * (1.0 / 252 - s * tail)));
  if (!any(small)) return series;
  Real rising = x + 1.0;
  Real rising_slope = splat(1);
  SHOAL_UNROLL
  for (int k = 2; k < 10; ++k) {
    rising_slope = rising_slope * (x + Scalar(k)) + rising;
    rising *= x + Scalar(k);
  }
  return select(small, series + log(z / x) - 0.5 / z - 0.5 / x - rising_slope / rising, series);
}

namespace scalar {

constexpr int most_terms = 20000;

SHOAL_FUNCTION Scalar log_gamma(Scalar x) {
#ifdef __CUDACC_RTC__
  return ::lgamma(x);
#else
  int sign = 0;
  return lgamma_r(x, &sign);
#endif
}

SHOAL_FUNCTION Scalar log_complement(Scalar log_p) {
  return log_p > -0.7 ? SHOAL_SCALAR(log)(-SHOAL_SCALAR(expm1)(log_p))
                      : SHOAL_SCALAR(log1p)(-SHOAL_SCALAR(exp)(log_p));
}

/// Evaluates b0 + a1/(b1 + a2/(b2 + ...)) by Lentz's method, one term a call.
struct ContinuedFraction {
  Scalar value, c = value, d = 0;

  /// Returns whether the value is still changing.
  SHOAL_FUNCTION bool add(Scalar a, Scalar b) {
    d = b + a * d;
    c = b + a / c;
    d = 1 / (d == 0 ? 1e-300 : d);
    c = c == 0 ? 1e-300 : c;
    value *= c * d;
    return SHOAL_SCALAR(fabs)(c * d - 1) > 4e-16;
  }
};

SHOAL_OUTLINE Scalar log_normal_cdf(Scalar z) {
  constexpr Scalar root_half = 0.70710678118654752440;
  if (z > 0) return SHOAL_SCALAR(log1p)(-0.5 * SHOAL_SCALAR(erfc)(z * root_half));
  if (z > -35) return SHOAL_SCALAR(log)(0.5 * SHOAL_SCALAR(erfc)(-z * root_half));
  const Scalar s = 1 / (z * z);  // DLMF 7.12.1, where erfc underflows
  return -0.5 * z * z - half_log_two_pi - SHOAL_SCALAR(log)(-z) +
         SHOAL_SCALAR(log1p)(-s * (1 - s * (3 - s * (15 - s * 105))));
}

/// The log of the regularised lower or upper incomplete gamma function (DLMF 8.7.1, 8.9.2).
SHOAL_OUTLINE Scalar log_incomplete_gamma(Scalar a, Scalar x, bool upper) {
  if (x > 1e300) return upper ? -x : 0;
  const Scalar front = a * SHOAL_SCALAR(log)(x) - x - log_gamma(a);
  if (x < a + 1) {
    Scalar term = 1 / a;
    Scalar sum = term;
    for (int n = 1; n < most_terms && term > 1e-17 * sum; ++n) sum += term *= x / (a + n);
    const Scalar lower = front + SHOAL_SCALAR(log)(sum);
    return upper ? log_complement(lower) : lower;
  }
  ContinuedFraction fraction{x + 1 - a};
  for (int n = 1; n < most_terms; ++n)
    if (!fraction.add(n * (a - n), x + 1 - a + 2 * n)) break;
  const Scalar tail = front - SHOAL_SCALAR(log)(fraction.value);
  return upper ? tail : log_complement(tail);
}

/// The log of the regularised incomplete beta function (DLMF 8.17.22).
SHOAL_OUTLINE Scalar log_incomplete_beta(Scalar first, Scalar second, Scalar at) {
  const bool mirrored = at > (first + 1) / (first + second + 2);
  const Scalar a = mirrored ? second : first;
  const Scalar b = mirrored ? first : second;
  const Scalar x = mirrored ? 1 - at : at;
  ContinuedFraction fraction{1};
  for (int m = 0; m < most_terms; ++m) {
    const Scalar n = a + 2 * m;
    fraction.add(-(a + m) * (a + b + m) * x / (n * (n + 1)), 1);
    if (!fraction.add((m + 1) * (b - m - 1) * x / ((n + 1) * (n + 2)), 1)) break;
  }
  const Scalar tail = a * SHOAL_SCALAR(log)(x) + b * SHOAL_SCALAR(log1p)(-x) + log_gamma(a + b) -
                      log_gamma(a) - log_gamma(b) - SHOAL_SCALAR(log)(a * fraction.value);
  return mirrored ? log_complement(tail) : tail;
}

}  // namespace scalar

// A row that is not censored passes NaN, which costs nothing.
SHOAL_FUNCTION Real log_normal_cdf(Real z) {
  if (!any(z == z)) return z;
  return each_lane([](Scalar lane) { return scalar::log_normal_cdf(lane); }, z);
}
SHOAL_FUNCTION Real log_gamma_p(Real shape, Real at) {
  return each_lane([](Scalar a, Scalar x) { return x != x ? x : scalar::log_incomplete_gamma(a, x, false); },
                   shape, at);
}
SHOAL_FUNCTION Real log_gamma_q(Real shape, Real at) {
  return each_lane([](Scalar a, Scalar x) { return x != x ? x : scalar::log_incomplete_gamma(a, x, true); },
                   shape, at);
}
SHOAL_FUNCTION Real log_beta_p(Real first, Real second, Real at) {
  return each_lane(
      [](Scalar a, Scalar b, Scalar x) { return x != x ? x : scalar::log_incomplete_beta(a, b, x); }, first,
      second, at);
}

}  // namespace shoal::kernel
