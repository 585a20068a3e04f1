// Exact draws from the distributions whose quantile functions are slow. Each is a pure function of one
// uniform number, whose 52 bits key whatever other random numbers it needs. An argument that is out of range
// gives NaN.
#pragma once

#include "kernels/quantiles.hpp"
#include "kernels/random.hpp"

namespace shoal::kernel {

SHOAL_INLINE Random keyed_by(Real uniform, Purpose purpose, Index stage = 0) {
  const Int bits = reinterpret<Int>(uniform);
  return {0, bits, bits >> 32, purpose, Int{} + stage};
}

/// Another uniform number, independent of this one.
SHOAL_FUNCTION Real next_uniform(Real uniform) { return keyed_by(uniform, Purpose::next_uniform).uniform(); }

/// Marsaglia and Tsang's (2000) rejection method, for a shape of at least 1. It uses a different count of
/// numbers for different neighbours, so the stream ends here.
SHOAL_OUTLINE Real gamma_variate(Random random, Real shape) {
  const Real d = shape - 1.0 / 3;
  const Real c = 1.0 / sqrt(9.0 * d);
  Real result = not_a_number();
  for (Mask open = (shape >= 1.0) & is_finite(shape); any(open);) {
    const Real z = normal_quantile(random.uniform());
    const Real w = c * z;
    const Real growth = w * (3.0 + w * (3.0 + w));  // (1 + w)^3 - 1
    const Mask accepted = open & (log(random.uniform()) < 0.5 * z * z + d * (3.0 * log1p(w) - growth));
    result = select(accepted, d + d * growth, result);
    open = open & !accepted;
  }
  return result;
}

/// The log of a gamma draw of rate 1, which does not underflow when the shape is tiny.
SHOAL_FUNCTION Real log_gamma_draw(Real uniform, Real shape) {
  const Mask small = shape < 1.0;
  const Real draw = log(gamma_variate(keyed_by(uniform, Purpose::rejection), shape + indicator(small)));
  return select(shape > 0.0, select(small, draw + log(uniform) / shape, draw), not_a_number());
}

/// Above this mean, a count is first split at a continuous draw (Devroye, 1986, chapter 10).
constexpr Scalar longest_count_search = 40;

/// Adds up probabilities from 0, where P(k + 1) = P(k) (a - b k) / (k + 1), until they reach `uniform`.
SHOAL_INLINE Real search_count(Real uniform, Real first, Real a, Real b) {
  Real count{};
  Real left = uniform - first;
  Real term = first;
  for (int k = 0; any((left > 0.0) & (term > 0.0)) && k < 400; ++k) {
    term *= (a - b * Scalar(k)) * (1.0 / (k + 1));
    count += indicator((left > 0.0) & (term > 0.0));
    left -= larger(term, splat(0));
  }
  return count;
}

SHOAL_OUTLINE Real binomial_draw(Real uniform, Real trials, Real probability) {
  const Mask valid = (trials >= 0.0) & is_finite(trials) & (probability >= 0.0) & (probability <= 1.0);
  Real n = select(valid, floor(trials + 0.5), splat(0));
  Real p = select(valid, probability, splat(0));
  Real count{};
  for (int stage = 0; stage < 64; stage += 2) {
    const Mask open = n * smaller(p, 1.0 - p) > longest_count_search;
    if (!any(open)) break;
    // Of n uniform numbers, the one at this rank has a beta distribution, and those on each side are uniform.
    const Real rank = select(open, floor(n * p), splat(1));
    const Real below = gamma_variate(keyed_by(uniform, Purpose::rejection, stage + 1), rank);
    const Real above = gamma_variate(keyed_by(uniform, Purpose::rejection, stage + 2), n + 1.0 - rank);
    const Real split = below / (below + above);
    const Mask counts = open & (split < p);
    count += select(counts, rank, splat(0));
    n = select(counts, n - rank, select(open, rank - 1.0, n));
    p = select(counts, (p - split) / (1.0 - split), select(open, p / split, p));
  }
  const Real rare = smaller(p, 1.0 - p);
  const Real odds = rare / (1.0 - rare);
  const Real rest = search_count(uniform, exp(n * log1p(-rare)), n * odds, odds);
  return select(valid, count + select(p > 0.5, n - rest, rest), not_a_number());
}

SHOAL_OUTLINE Real poisson_draw(Real uniform, Real mean) {
  const Mask valid = (mean >= 0.0) & is_finite(mean);
  Real left = select(valid, mean, splat(0));
  Real count{};
  for (int stage = 0; stage < 32 && any(left > longest_count_search); ++stage) {
    // The time of this arrival in a Poisson process. If it is too late, the earlier ones are uniform.
    const Mask open = left > longest_count_search;
    const Real rank =
        select(open, floor(0.875 * left + 0.125 * larger(left - 24.0 * sqrt(left), splat(0))), splat(1));
    const Real arrival = gamma_variate(keyed_by(uniform, Purpose::rejection, stage), rank);
    const Mask late = open & (arrival > left);
    if (any(late))
      count += binomial_draw(next_uniform(uniform), select(late, rank - 1.0, splat(0)),
                             select(late, left / arrival, splat(0)));
    count += select(open & !late, rank, splat(0));
    left = select(late, splat(0), select(open, left - arrival, left));
  }
  return select(valid, count + search_count(uniform, exp(-left), left, splat(0)), not_a_number());
}

}  // namespace shoal::kernel
