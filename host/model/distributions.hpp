// The language's distributions. Each is written once, as graph formulas, so its derivatives come by AD
// and the terms that depend only on data or only on the chain are computed outside the loop over rows.
#pragma once

#include <string_view>
#include <vector>

#include "host/graph/graph.hpp"

namespace shoal {

using graph::Expr;

/// A mean, a probability or a power's base this little below zero is the solver's rounding of an empty
/// compartment.
constexpr double solver_noise = 1e-7;

enum class Domain { real, positive, non_negative, probability, count, binary };

bool contains(Domain domain, double value);
/// Completes "must be ...".
std::string_view describe(Domain domain);

/// Either is NaN where it does not exist, or infinite.
struct Moments {
  Expr mean;
  Expr variance;
};

struct Distribution {
  using Arguments = const std::vector<Expr>&;

  struct Argument {
    std::string_view name;
    Domain domain = Domain::real;
    bool must_be_named = false;
    std::string_view reciprocal = {};  ///< The name under which 1 / argument may be given instead.
  };

  std::string_view name;
  std::vector<Argument> arguments;
  Domain support = Domain::real;
  Expr (*log_density)(Expr x, Arguments) = nullptr;
  /// log P(X > x) if `upper`, else log P(X <= x), for x in the support. Continuous distributions only.
  Expr (*log_tail)(Expr x, Arguments, bool upper) = nullptr;
  /// The inverse of that tail's probability.
  Expr (*quantile)(Expr p, Arguments, bool upper) = nullptr;
  Moments (*moments)(Arguments) = nullptr;
  /// A draw, from a uniform number, where that is faster than `quantile` or there is none.
  Expr (*draw)(Expr uniform, Arguments) = nullptr;
  bool is_box = false;  ///< Its two arguments are the ends of its support.

  bool is_discrete() const { return support == Domain::count || support == Domain::binary; }
  bool is_flat() const { return arguments.empty(); }
};

/// A distribution with its arguments.
struct Law {
  const Distribution* family = nullptr;
  std::vector<Expr> arguments;

  Expr log_density(Expr x) const { return family->log_density(x, arguments); }
  Expr log_tail(Expr x, bool upper) const { return family->log_tail(x, arguments, upper); }
  /// The log of the probability between two points.
  Expr log_mass(Expr lower, Expr upper) const;
  Expr quantile(Expr p, bool upper) const { return family->quantile(p, arguments, upper); }
  /// NaN where an argument is out of range.
  Expr draw(Expr uniform) const;
};

const std::vector<Distribution>& distributions();
const Distribution& distribution(std::string_view name);

}  // namespace shoal
