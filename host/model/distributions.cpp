#include "host/model/distributions.hpp"

#include <cmath>
#include <numbers>

#include "host/graph/algebra.hpp"
#include "host/model/quantiles.hpp"

namespace shoal {
namespace {

using graph::half_log_two_pi;
using graph::Op;
using Args = Distribution::Arguments;
using Values = std::span<const double>;
using enum Domain;

/// A mean or probability this little below zero is the solver's rounding of a compartment that is empty.
constexpr double solver_noise = 1e-7;

Expr denoised(Expr x) { return choose(less(x, 0), choose(less(x, -solver_noise), NAN, 0.0), x); }

/// (x - location) / scale, with the reciprocal apart so that it can be hoisted.
Expr standard(Expr x, Expr location, Expr scale) { return (x - location) * (1 / scale); }
Expr mirrored(Expr z, bool upper) { return upper ? -z : z; }
Expr within(Expr x, Args a, Expr inside) { return choose(less(x, a[0]) + less(a[1], x), -HUGE_VAL, inside); }

Expr normal_density(Expr x, Args a) {
  return -0.5 * square(standard(x, a[0], a[1])) - (log(a[1]) + half_log_two_pi);
}
Expr normal_tail(Expr x, Args a, bool upper) {
  return node(Op::log_normal_cdf, mirrored(standard(x, a[0], a[1]), upper));
}

Expr student_density(Expr x, Args a) {
  const Expr constant = log_rising_ratio(0.5 * a[0], x.graph().literal(0.5)) - log(a[2]) - half_log_two_pi;
  return constant - 0.5 * (a[0] + 1) * log1p(square(standard(x, a[1], a[2])) / a[0]);
}

Expr student_tail(Expr x, Args a, bool upper) {
  const Expr z = mirrored(standard(x, a[1], a[2]), upper);
  const Expr far = node(Op::log_beta_p, 0.5 * a[0], 0.5, a[0] / (a[0] + square(z))) - std::numbers::ln2;
  // Near the centre the incomplete beta function has an infinite slope, and the tail is linear.
  const Expr central = log(0.5 + z * a[2] * exp(student_density(a[1], a)));
  return choose(less(abs(z), 1e-4), central, choose(less(z, 0), far, log_complement(far)));
}

Expr cauchy_tail(Expr x, Args a, bool upper) {
  const Expr z = mirrored(standard(x, a[0], a[1]), upper);
  return log(std::numbers::inv_pi *
             choose(less(z, -1), node(Op::atan, -1 / z), std::numbers::pi / 2 + node(Op::atan, z)));
}

Expr laplace_tail(Expr x, Args a, bool upper) {
  const Expr z = mirrored(standard(x, a[0], a[1]), upper);
  return choose(less(z, 0), z - std::numbers::ln2, log1p(-0.5 * exp(-z)));
}

Expr log_factorial(Expr n) { return log_gamma(n + 1); }

Expr negbinomial_density(Expr x, Args a) {
  const Expr mean = denoised(a[0]);
  return log_rising_ratio(a[1], x) - log_factorial(x) + scale(x, log(mean)) - (a[1] + x) * log1p(mean / a[1]);
}

Expr trials_density(Expr successes, Expr failures, Expr p) {
  const Expr failure_rate = denoised(1 - p);
  const Expr success_rate = denoised(p);
  const Expr density = scale(successes, log(success_rate)) + scale(failures, log1p(-node(Op::min, p, 1.0)));
  return choose(less(success_rate + failure_rate, 2), density, NAN);
}

std::vector<Distribution> location_scale_families() {
  const std::vector<Distribution::Argument> location_scale{{"location"}, {"scale", positive}};
  return {
      {"normal",
       {{"mean"}, {"sd", positive}},
       real,
       normal_density,
       normal_tail,
       [](double p, Values a) { return a[0] + a[1] * normal_quantile(p); }},
      {"lognormal",
       {{"meanlog"}, {"sdlog", positive}},
       positive,
       [](Expr x, Args a) { return normal_density(log(x), a) - log(x); },
       [](Expr x, Args a, bool upper) { return normal_tail(log(x), a, upper); },
       [](double p, Values a) { return std::exp(a[0] + a[1] * normal_quantile(p)); }},
      {"student_t",
       {{"df", positive}, {"location"}, {"scale", positive}},
       real,
       student_density,
       student_tail,
       [](double p, Values a) { return a[1] + a[2] * student_quantile(p, a[0]); }},
      {"cauchy", location_scale, real,
       [](Expr x, Args a) { return -log(std::numbers::pi * a[1]) - log1p(square(standard(x, a[0], a[1]))); },
       cauchy_tail, [](double p, Values a) { return a[0] + a[1] * std::tan(std::numbers::pi * (p - 0.5)); }},
      {"laplace", location_scale, real,
       [](Expr x, Args a) { return -log(2 * a[1]) - abs(standard(x, a[0], a[1])); }, laplace_tail,
       [](double p, Values a) { return a[0] + a[1] * (p < 0.5 ? std::log(2 * p) : -std::log(2 - 2 * p)); }},
      {"logistic", location_scale, real,
       [](Expr x, Args a) {
         const Expr distance = abs(standard(x, a[0], a[1]));
         return -log(a[1]) - distance - 2 * log1p(exp(-distance));
       },
       [](Expr x, Args a, bool upper) { return -softplus(mirrored(standard(x, a[0], a[1]), !upper)); },
       [](double p, Values a) { return a[0] + a[1] * std::log(p / (1 - p)); }},
  };
}

std::vector<Distribution> bounded_families() {
  return {
      {"flat", {}, real, [](Expr x, Args) { return x.graph().literal(0); }},
      {"uniform",
       {{"a"}, {"b"}},
       real,
       [](Expr x, Args a) { return within(x, a, -log(a[1] - a[0])); },
       [](Expr x, Args a, bool upper) { return log((upper ? a[1] - x : x - a[0]) / (a[1] - a[0])); },
       [](double p, Values a) { return a[0] + p * (a[1] - a[0]); },
       true},
      {"loguniform",
       {{"a", positive}, {"b", positive}},
       positive,
       [](Expr x, Args a) { return within(x, a, -log(x) - log(log(a[1]) - log(a[0]))); },
       [](Expr x, Args a, bool upper) { return log(log(upper ? a[1] / x : x / a[0]) / log(a[1] / a[0])); },
       [](double p, Values a) { return a[0] * std::pow(a[1] / a[0], p); },
       true},
      {"beta",
       {{"a", positive}, {"b", positive}},
       probability,
       [](Expr x, Args a) {
         return scale(a[0] - 1, log(x)) + scale(a[1] - 1, log1p(-x)) +
                (log_gamma(a[0] + a[1]) - log_gamma(a[0]) - log_gamma(a[1]));
       },
       [](Expr x, Args a, bool upper) {
         return upper ? node(Op::log_beta_p, a[1], a[0], 1 - x) : node(Op::log_beta_p, a[0], a[1], x);
       },
       [](double p, Values a) { return beta_quantile(p, a[0], a[1]); }},
  };
}

std::vector<Distribution> positive_families() {
  const Distribution::Argument shape{"shape", positive};
  const Distribution::Argument rate{"rate", positive, true, "scale"};
  return {
      {"exponential",
       {rate},
       non_negative,
       [](Expr x, Args a) { return log(a[0]) - a[0] * x; },
       [](Expr x, Args a, bool upper) { return upper ? -(a[0] * x) : log_complement(-(a[0] * x)); },
       [](double p, Values a) { return -std::log1p(-p) / a[0]; }},
      {"gamma",
       {shape, rate},
       positive,
       [](Expr x, Args a) { return a[0] * log(a[1]) - log_gamma(a[0]) + scale(a[0] - 1, log(x)) - a[1] * x; },
       [](Expr x, Args a, bool upper) {
         return node(upper ? Op::log_gamma_q : Op::log_gamma_p, a[0], a[1] * x);
       },
       [](double p, Values a) { return gamma_quantile(p, a[0]) / a[1]; }},
      {"inv_gamma",
       {shape, {"scale", positive}},
       positive,
       [](Expr x, Args a) {
         return a[0] * log(a[1]) - log_gamma(a[0]) - (a[0] + 1) * log(x) - a[1] * (1 / x);
       },
       [](Expr x, Args a, bool upper) {
         return node(upper ? Op::log_gamma_p : Op::log_gamma_q, a[0], a[1] / x);
       },
       [](double p, Values a) { return a[1] / gamma_quantile(1 - p, a[0]); }},
      {"weibull",
       {shape, {"scale", positive}},
       positive,
       [](Expr x, Args a) {
         const Expr log_ratio = log(x) - log(a[1]);
         return log(a[0]) - log(a[1]) + scale(a[0] - 1, log_ratio) - exp(a[0] * log_ratio);
       },
       [](Expr x, Args a, bool upper) {
         const Expr log_hazard = a[0] * (log(x) - log(a[1]));
         return upper ? -exp(log_hazard)
                      : choose(less(log_hazard, -40), log_hazard, log_complement(-exp(log_hazard)));
       },
       [](double p, Values a) { return a[1] * std::pow(-std::log1p(-p), 1 / a[0]); }},
  };
}

std::vector<Distribution> count_families() {
  return {
      {"poisson",
       {{"mean", non_negative}},
       count,
       [](Expr x, Args a) { return scale(x, log(denoised(a[0]))) - denoised(a[0]) - log_factorial(x); }},
      {"negbinomial", {{"mean", non_negative, true}, {"size", positive, true}}, count, negbinomial_density},
      {"binomial",
       {{"n", count}, {"p", probability}},
       count,
       [](Expr x, Args a) {
         const Expr failures = a[0] - x;
         const Expr ways = log_factorial(a[0]) - log_factorial(x) - log_factorial(failures);
         return choose(less(failures, 0), -HUGE_VAL, ways + trials_density(x, failures, a[1]));
       }},
      {"bernoulli",
       {{"p", probability}},
       binary,
       [](Expr x, Args a) { return trials_density(x, 1 - x, a[0]); }},
  };
}

}  // namespace

bool contains(Domain domain, double value) {
  if (!std::isfinite(value)) return false;
  switch (domain) {
    case positive:
      return value > 0;
    case non_negative:
      return value >= 0;
    case probability:
      return value >= 0 && value <= 1;
    case count:
      return value >= 0 && std::abs(value - std::round(value)) < 1e-9;
    case binary:
      return value == 0 || value == 1;
    default:
      return true;
  }
}

std::string_view describe(Domain domain) {
  switch (domain) {
    case positive:
      return "positive";
    case non_negative:
      return "zero or more";
    case probability:
      return "between 0 and 1";
    case count:
      return "a whole number, zero or more";
    case binary:
      return "0 or 1";
    default:
      return "a finite number";
  }
}

const std::vector<Distribution>& distributions() {
  static const std::vector<Distribution> all = [] {
    std::vector<Distribution> list;
    for (const auto& group :
         {location_scale_families(), bounded_families(), positive_families(), count_families()})
      list.insert(list.end(), group.begin(), group.end());
    return list;
  }();
  return all;
}

}  // namespace shoal
