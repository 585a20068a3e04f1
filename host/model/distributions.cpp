#include "host/model/distributions.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "host/graph/algebra.hpp"

namespace shoal {
namespace {

using graph::half_log_two_pi;
using graph::Op;
using Args = Distribution::Arguments;

using enum Domain;

Expr denoised(Expr x) { return choose(less(x, 0), choose(less(x, -solver_noise), NAN, 0.0), x); }

/// (x - location) / scale, with the reciprocal apart so that it can be hoisted.
Expr standard(Expr x, Expr location, Expr scale) { return (x - location) * (1 / scale); }
Expr mirrored(Expr z, bool upper) { return upper ? -z : z; }
Expr within(Expr x, Args a, Expr inside) { return choose(less(x, a[0]) + less(a[1], x), -HUGE_VAL, inside); }

Expr normal_density(Expr x, Args a) {
  return -0.5 * square(standard(x, a[0], a[1])) - (log(a[1]) + half_log_two_pi);
}
/// The limit gives a prediction of 0 under a lognormal a slope of 0, where it is censored.
Expr normal_tail(Expr x, Args a, bool upper) {
  return node(Op::log_normal_cdf, node(Op::min, mirrored(standard(x, a[0], a[1]), upper), 1e10));
}

/// The log of a share of a box's probability, which a point outside the box takes past 0 or 1.
Expr log_share(Expr share) { return log(node(Op::min, node(Op::max, share, 0.0), 1.0)); }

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

Expr logit(Expr p) { return log(p) - log1p(-p); }
/// The log of the probability above the point.
Expr log_survival(Expr p, bool upper) { return upper ? log(p) : log1p(-p); }
Expr unit_gamma_quantile(Expr p, Expr shape, bool upper) {
  return node(Op::gamma_quantile, p, shape, upper ? 1 : 0);
}
Expr log_gamma_draw(Expr uniform, Expr shape) { return node(Op::log_gamma_draw, uniform, shape); }
Expr next(Expr uniform) { return node(Op::next_uniform, uniform); }
Expr probability_of(Expr p) { return choose(less(denoised(1 - p), 2), node(Op::min, denoised(p), 1.0), NAN); }

Expr normal_inverse(Expr p, Args a, bool upper) {
  return a[0] + a[1] * mirrored(node(Op::normal_quantile, p), upper);
}

Expr student_inverse(Expr p, Args a, bool upper) {
  const Expr x = node(Op::beta_quantile, 2 * node(Op::min, p, 1 - p), 0.5 * a[0], 0.5);
  const Expr distance = node(Op::sqrt, a[0] * (1 - x) / x);
  return a[1] + a[2] * mirrored(choose(less(p, 0.5), -distance, distance), upper);
}

Expr student_draw(Expr u, Args a) {
  const Expr half = 0.5 * a[0];
  return a[1] + a[2] * node(Op::normal_quantile, u) * exp(0.5 * (log(half) - log_gamma_draw(next(u), half)));
}

Moments scaled(Args a, double variance) { return {a[0], variance * square(a[1])}; }
/// From the first two moments about 0.
Moments raw(Expr first, Expr second) { return {first, second - square(first)}; }

std::vector<Distribution> location_scale_families() {
  const std::vector<Distribution::Argument> location_scale{{"location"}, {"scale", positive}};
  return {
      {"normal",
       {{"mean"}, {"sd", positive}},
       real,
       normal_density,
       normal_tail,
       normal_inverse,
       [](Args a) { return scaled(a, 1); }},
      {"lognormal",
       {{"meanlog"}, {"sdlog", positive}},
       positive,
       [](Expr x, Args a) { return normal_density(log(x), a) - log(x); },
       [](Expr x, Args a, bool upper) { return normal_tail(log(x), a, upper); },
       [](Expr p, Args a, bool upper) { return exp(normal_inverse(p, a, upper)); },
       [](Args a) {
         const Expr mean = exp(a[0] + 0.5 * square(a[1]));
         return Moments{mean, square(mean) * expm1(square(a[1]))};
       }},
      {"student_t",
       {{"df", positive}, {"location"}, {"scale", positive}},
       real,
       student_density,
       student_tail,
       student_inverse,
       [](Args a) {
         return Moments{choose(less(1, a[0]), a[1], NAN),
                        choose(less(2, a[0]), square(a[2]) * a[0] / (a[0] - 2), NAN)};
       },
       student_draw},
      {"cauchy", location_scale, real,
       [](Expr x, Args a) { return -log(std::numbers::pi * a[1]) - log1p(square(standard(x, a[0], a[1]))); },
       cauchy_tail,
       [](Expr p, Args a, bool upper) {
         return a[0] - mirrored(a[1], upper) / node(Op::tan, std::numbers::pi * p);
       },
       [](Args a) {
         return Moments{NAN * a[0], NAN * a[0]};
       }},
      {"laplace", location_scale, real,
       [](Expr x, Args a) { return -log(2 * a[1]) - abs(standard(x, a[0], a[1])); }, laplace_tail,
       [](Expr p, Args a, bool upper) {
         return a[0] + mirrored(a[1], upper) * choose(less(p, 0.5), log(2 * p), -log(2 - 2 * p));
       },
       [](Args a) { return scaled(a, 2); }},
      {"loglaplace",
       {{"locationlog"}, {"scalelog", positive}},
       positive,
       [](Expr x, Args a) { return distribution("laplace").log_density(log(x), a) - log(x); },
       [](Expr x, Args a, bool upper) { return laplace_tail(log(x), a, upper); },
       [](Expr p, Args a, bool upper) { return exp(distribution("laplace").quantile(p, a, upper)); },
       [](Args a) {
         const Expr mean = choose(less(a[1], 1), exp(a[0]) / (1 - square(a[1])), HUGE_VAL);
         return Moments{
             mean, choose(less(a[1], 0.5), exp(2 * a[0]) / (1 - 4 * square(a[1])) - square(mean), HUGE_VAL)};
       }},
      {"logistic", location_scale, real,
       [](Expr x, Args a) {
         const Expr distance = abs(standard(x, a[0], a[1]));
         return -log(a[1]) - distance - 2 * log1p(exp(-distance));
       },
       [](Expr x, Args a, bool upper) { return -softplus(mirrored(standard(x, a[0], a[1]), !upper)); },
       [](Expr p, Args a, bool upper) { return a[0] + mirrored(a[1], upper) * logit(p); },
       [](Args a) { return scaled(a, std::numbers::pi * std::numbers::pi / 3); }},
  };
}

std::vector<Distribution> bounded_families() {
  return {
      {"flat", {}, real, [](Expr x, Args) { return x.graph().literal(0); }},
      {"uniform",
       {{"a"}, {"b"}},
       real,
       [](Expr x, Args a) { return within(x, a, -log(a[1] - a[0])); },
       [](Expr x, Args a, bool upper) { return log_share((upper ? a[1] - x : x - a[0]) / (a[1] - a[0])); },
       [](Expr p, Args a, bool upper) { return a[upper ? 1 : 0] + mirrored(p, upper) * (a[1] - a[0]); },
       [](Args a) {
         return Moments{0.5 * (a[0] + a[1]), (1.0 / 12) * square(a[1] - a[0])};
       },
       nullptr,
       true},
      {"loguniform",
       {{"a", positive}, {"b", positive}},
       positive,
       [](Expr x, Args a) { return within(x, a, -log(x) - log(log(a[1]) - log(a[0]))); },
       [](Expr x, Args a, bool upper) {
         return log_share(log(upper ? a[1] / x : x / a[0]) / log(a[1] / a[0]));
       },
       [](Expr p, Args a, bool upper) {
         return a[upper ? 1 : 0] * exp(mirrored(p, upper) * log(a[1] / a[0]));
       },
       [](Args a) {
         const Expr mean = (a[1] - a[0]) / log(a[1] / a[0]);
         return raw(mean, 0.5 * (a[0] + a[1]) * mean);
       },
       nullptr,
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
       [](Expr p, Args a, bool upper) {
         return upper ? 1 - node(Op::beta_quantile, p, a[1], a[0]) : node(Op::beta_quantile, p, a[0], a[1]);
       },
       [](Args a) {
         const Expr mean = a[0] / (a[0] + a[1]);
         return Moments{mean, mean * (1 - mean) / (a[0] + a[1] + 1)};
       },
       [](Expr u, Args a) { return inv_logit(log_gamma_draw(u, a[0]) - log_gamma_draw(next(u), a[1])); }},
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
       [](Expr p, Args a, bool upper) { return -log_survival(p, upper) / a[0]; },
       [](Args a) {
         return Moments{1 / a[0], 1 / square(a[0])};
       }},
      {"gamma",
       {shape, rate},
       positive,
       [](Expr x, Args a) { return a[0] * log(a[1]) - log_gamma(a[0]) + scale(a[0] - 1, log(x)) - a[1] * x; },
       [](Expr x, Args a, bool upper) {
         return node(upper ? Op::log_gamma_q : Op::log_gamma_p, a[0], a[1] * x);
       },
       [](Expr p, Args a, bool upper) { return unit_gamma_quantile(p, a[0], upper) / a[1]; },
       [](Args a) {
         return Moments{a[0] / a[1], a[0] / square(a[1])};
       },
       [](Expr u, Args a) { return exp(log_gamma_draw(u, a[0])) / a[1]; }},
      {"inv_gamma",
       {shape, {"scale", positive}},
       positive,
       [](Expr x, Args a) {
         return a[0] * log(a[1]) - log_gamma(a[0]) - (a[0] + 1) * log(x) - a[1] * (1 / x);
       },
       [](Expr x, Args a, bool upper) {
         return node(upper ? Op::log_gamma_p : Op::log_gamma_q, a[0], a[1] / x);
       },
       [](Expr p, Args a, bool upper) { return a[1] / unit_gamma_quantile(p, a[0], !upper); },
       [](Args a) {
         const Expr mean = choose(less(1, a[0]), a[1] / (a[0] - 1), NAN);
         return Moments{mean, choose(less(2, a[0]), square(mean) / (a[0] - 2), NAN)};
       },
       [](Expr u, Args a) { return a[1] * exp(-log_gamma_draw(u, a[0])); }},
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
       [](Expr p, Args a, bool upper) { return a[1] * exp(log(-log_survival(p, upper)) / a[0]); },
       [](Args a) {
         return raw(a[1] * exp(log_gamma(1 + 1 / a[0])), square(a[1]) * exp(log_gamma(1 + 2 / a[0])));
       }},
  };
}

std::vector<Distribution> count_families() {
  return {
      {.name = "poisson",
       .arguments = {{"mean", non_negative}},
       .support = count,
       .log_density =
           [](Expr x, Args a) { return scale(x, log(denoised(a[0]))) - denoised(a[0]) - log_factorial(x); },
       .moments =
           [](Args a) {
             return Moments{a[0], a[0]};
           },
       .draw = [](Expr u, Args a) { return node(Op::poisson_draw, u, denoised(a[0])); }},
      {.name = "negbinomial",
       .arguments = {{"mean", non_negative, true}, {"size", positive, true}},
       .support = count,
       .log_density = negbinomial_density,
       .moments =
           [](Args a) {
             return Moments{a[0], a[0] + square(a[0]) / a[1]};
           },
       .draw =
           [](Expr u, Args a) {
             return node(Op::poisson_draw, u,
                         denoised(a[0]) / a[1] * exp(log_gamma_draw(next(next(u)), a[1])));
           }},
      {.name = "binomial",
       .arguments = {{"n", count}, {"p", probability}},
       .support = count,
       .log_density =
           [](Expr x, Args a) {
             const Expr failures = a[0] - x;
             const Expr ways = log_factorial(a[0]) - log_factorial(x) - log_factorial(failures);
             return choose(less(failures, 0), -HUGE_VAL, ways + trials_density(x, failures, a[1]));
           },
       .moments =
           [](Args a) {
             return Moments{a[0] * a[1], a[0] * a[1] * (1 - a[1])};
           },
       .draw = [](Expr u, Args a) { return node(Op::binomial_draw, u, a[0], probability_of(a[1])); }},
      {.name = "bernoulli",
       .arguments = {{"p", probability}},
       .support = binary,
       .log_density = [](Expr x, Args a) { return trials_density(x, 1 - x, a[0]); },
       .moments =
           [](Args a) {
             return Moments{a[0], a[0] * (1 - a[0])};
           },
       .draw = [](Expr u, Args a) { return less(u, probability_of(a[0])); }},
  };
}

}  // namespace

/// It is taken from the tail in which it does not cancel.
Expr Law::log_mass(Expr lower, Expr upper) const {
  const auto difference = [](Expr larger, Expr smaller) {
    return choose(is_finite(smaller), larger + log_complement(smaller - larger), larger);
  };
  const Expr below = log_tail(lower, false);
  return choose(less(below, -0.7), difference(log_tail(upper, false), below),
                difference(log_tail(lower, true), log_tail(upper, true)));
}

Expr Law::draw(Expr uniform) const {
  Expr value = family->draw != nullptr ? family->draw(uniform, arguments) : quantile(uniform, false);
  // A scale of 0 is let through: it is how to simulate without noise.
  for (std::size_t k = 0; k < arguments.size(); ++k)
    if (family->arguments[k].domain == positive) value = choose(less(arguments[k], 0), NAN, value);
  return family->is_box ? choose(less(arguments[1], arguments[0]), NAN, value) : value;
}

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

const Distribution& distribution(std::string_view name) {
  return *std::ranges::find(distributions(), name, &Distribution::name);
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
