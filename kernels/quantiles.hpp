// Quantile functions that have no closed form.
#pragma once

#include "kernels/special.hpp"

namespace shoal::kernel {

/// Wichura's rational approximations (Applied Statistics 37, 1988), good to 16 digits.
SHOAL_FUNCTION Real normal_quantile(Real p) {
  const Real q = p - 0.5;
  Real r = 0.180625 - q * q;
  const Real central =
      q *
      polynomial(r, 3.387132872796366608, 133.14166789178437745, 1971.5909503065514427, 13731.693765509461125,
                 45921.953931549871457, 67265.770927008700853, 33430.575583588128105, 2509.0809287301226727) /
      polynomial(r, 1, 42.313330701600911252, 687.1870074920579083, 5394.1960214247511077,
                 21213.794301586595867, 39307.89580009271061, 28729.085735721942674, 5226.495278852854561);
  const Mask in_tail = abs(q) > 0.425;
  if (!any(in_tail)) return central;
  const Real depth = sqrt(-log(smaller(p, 1.0 - p)));
  r = depth - 1.6;
  Real size = polynomial(r, 1.42343711074968357734, 4.6303378461565452959, 5.7694972214606914055,
                         3.64784832476320460504, 1.27045825245236838258, 0.24178072517745061177,
                         0.0227238449892691845833, 7.7454501427834140764e-4) /
              polynomial(r, 1, 2.05319162663775882187, 1.6763848301838038494, 0.68976733498510000455,
                         0.14810397642748007459, 0.0151986665636164571966, 5.475938084995344946e-4,
                         1.05075007164441684324e-9);
  if (any(depth > 5.0)) {
    r = depth - 5.0;
    const Real far = polynomial(r, 6.6579046435011037772, 5.4637849111641143699, 1.7848265399172913358,
                                0.29656057182850489123, 0.026532189526576123093, 0.0012426609473880784386,
                                2.71155556874348757815e-5, 2.01033439929228813265e-7) /
                     polynomial(r, 1, 0.59983220655588793769, 0.13692988092273580531,
                                0.0148753612908506148525, 7.868691311456132591e-4, 1.8463183175100546818e-5,
                                1.4215117583164458887e-7, 2.04426310338993978564e-15);
    size = select(depth > 5.0, far, size);
  }
  return select(in_tail, select(q < 0.0, -size, size), central);
}

namespace scalar {

/// Newton's method, where `step(v)` is its step. The logs of both tails are concave in the log of a gamma
/// variable and in the logit of a beta variable, so it converges from anywhere. Steps up are kept short,
/// since an upper tail falls so fast that the way back would be long.
template <class Step>
SHOAL_INLINE Scalar solve_concave(Scalar v, const Step& step) {
  for (int iteration = 0; iteration < 500 && v > -745; ++iteration) {
    const Scalar change = step(v);
    v += change > 2 ? 2 : change;
    if (!(SHOAL_SCALAR(fabs)(change) > 1e-9)) break;
  }
  return v;
}

SHOAL_OUTLINE Scalar gamma_quantile(Scalar probability, Scalar a, bool upper_tail) {
  const bool upper = upper_tail != (probability > 0.5);
  const Scalar log_p = SHOAL_SCALAR(log)(probability > 0.5 ? 1 - probability : probability);
  return SHOAL_SCALAR(exp)(solve_concave(SHOAL_SCALAR(log)(a), [&](Scalar v) {
    const Scalar x = SHOAL_SCALAR(exp)(v);
    const Scalar tail = log_incomplete_gamma(a, x, upper);
    return (upper ? tail - log_p : log_p - tail) * SHOAL_SCALAR(exp)(tail + x + log_gamma(a) - a * v);
  }));
}

SHOAL_OUTLINE Scalar beta_quantile(Scalar probability, Scalar first, Scalar second) {
  const bool mirrored = probability > 0.5;
  const Scalar a = mirrored ? second : first;
  const Scalar b = mirrored ? first : second;
  const Scalar log_p = SHOAL_SCALAR(log)(mirrored ? 1 - probability : probability);
  const Scalar log_beta = log_gamma(a) + log_gamma(b) - log_gamma(a + b);
  const Scalar logit = solve_concave(SHOAL_SCALAR(log)(a / b), [&](Scalar v) {
    const Scalar odds = SHOAL_SCALAR(exp)(v);
    const Scalar tail = v < 0 ? log_incomplete_beta(a, b, odds / (1 + odds))
                              : log_complement(log_incomplete_beta(b, a, 1 / (1 + odds)));
    return (log_p - tail) * SHOAL_SCALAR(exp)(tail + log_beta + (a + b) * SHOAL_SCALAR(log1p)(odds) - a * v);
  });
  return 1 / (1 + SHOAL_SCALAR(exp)(mirrored ? logit : -logit));
}

}  // namespace scalar

/// The x with probability p below it or, where `upper` is not 0, above it.
SHOAL_FUNCTION Real gamma_quantile(Real probability, Real shape, Real upper) {
  return each_lane([](Scalar p, Scalar a, Scalar side) { return scalar::gamma_quantile(p, a, side != 0); },
                   probability, shape, upper);
}

SHOAL_FUNCTION Real beta_quantile(Real probability, Real first, Real second) {
  return each_lane([](Scalar p, Scalar a, Scalar b) { return scalar::beta_quantile(p, a, b); }, probability,
                   first, second);
}

}  // namespace shoal::kernel
