#include "host/graph/derivative.hpp"

#include <algorithm>
#include <numbers>
#include <set>
#include <stdexcept>
#include <unordered_map>

#include "host/graph/algebra.hpp"

namespace shoal::graph {
namespace {

/// The incomplete gamma and beta functions have no closed derivative by a shape, so it is a central
/// difference, good to about nine digits.
Expr shape_slope(Expr value, std::size_t which) {
  constexpr double step = 1e-5;
  const auto at = [&](double factor) {
    std::vector<Expr> operands = value->operands;
    operands[which] = factor * operands[which];
    return value.graph().make(value->op, operands);
  };
  return (at(1 + step) - at(1 - step)) / (2 * step * value->operands[which]);
}

/// The slope of a log tail probability is the density over that probability.
Expr tail_slope(Expr value, std::size_t which) {
  if (which + 1 < value->operands.size()) return shape_slope(value, which);
  const Expr a = value->operands.front();
  const Expr x = value->operands.back();
  if (value->op == Op::log_normal_cdf) return exp(-0.5 * square(x) - half_log_two_pi - value);
  if (value->op == Op::log_beta_p) {
    const Expr b = value->operands[1];
    return exp((a - 1) * log(x) + (b - 1) * log1p(-x) + log_gamma(a + b) - log_gamma(a) - log_gamma(b) -
               value);
  }
  const Expr ratio = exp((a - 1) * log(x) - x - log_gamma(a) - value);
  return value->op == Op::log_gamma_p ? ratio : -ratio;
}

/// The tangent of `value`, given the tangents `d` of its operands. Where a slope can be infinite at a
/// finite value, `scale` keeps a zero tangent zero.
Expr tangent_of(Expr value, const std::vector<Expr>& d) {
  const Expr a = value->operands.front();
  const Expr b = value->operands.back();
  const Expr da = d.front();
  const Expr db = d.back();
  Graph& graph = value.graph();
  switch (value->op) {
    case Op::add:
      return da + db;
    case Op::subtract:
      return da - db;
    case Op::multiply:
      return a == b ? (2 * a) * da : da * b + a * db;
    case Op::divide:
      return (da - value * db) * (1 / b);
    case Op::negate:
      return -da;
    case Op::scale:
    case Op::product:
      return scale(da, b) + scale(a, db);
    // d(a^b) = b a^(b-1) da + a^b log(a) db, whose second term tends to 0 with a.
    case Op::pow:
      return scale(da, scale(b, node(Op::pow, a, b - 1))) + scale(db, scale(value, log(a)));
    case Op::sqrt:
      return scale(da, 0.5 / value);
    case Op::exp:
      return scale(value, da);
    case Op::expm1:
      return exp(a) * da;
    case Op::log:
      return scale(da, 1 / a);
    case Op::log1p:
      return scale(da, 1 / (1 + a));
    case Op::sin:
      return node(Op::cos, a) * da;
    case Op::cos:
      return -(node(Op::sin, a) * da);
    case Op::tan:
      return (1 + square(value)) * da;
    case Op::atan:
      return da / (1 + square(a));
    case Op::tanh:
      return (1 - square(value)) * da;
    case Op::erf:
      return 2 * std::numbers::inv_sqrtpi * exp(-square(a)) * da;
    case Op::softplus:
      return exp(a - value) * da;
    case Op::floor:
    case Op::less:
    case Op::equal:
    case Op::finite:
      return graph.literal(0);
    case Op::abs:
      return choose(less(a, 0), -da, da);
    case Op::min:
      return choose(less(a, b), da, db);
    case Op::max:
      return choose(less(b, a), da, db);
    // Selecting, not multiplying by 0, keeps a NaN in the branch not taken out of the result.
    case Op::choose:
      return choose(a, d[1], db);
    case Op::stirling_error:
      return node(Op::stirling_error_slope, a) * da;
    case Op::log_normal_cdf:
    case Op::log_gamma_p:
    case Op::log_gamma_q:
    case Op::log_beta_p: {
      Expr total = graph.literal(0);
      for (std::size_t k = 0; k < d.size(); ++k) total = total + scale(d[k], tail_slope(value, k));
      return total;
    }
    default:
      throw std::logic_error("an operation has no derivative rule");
  }
}

/// Whether a finite value of this operation has finite slopes and, but for a divisor, finite operands.
bool has_finite_slopes(Op op) {
  return op == Op::add || op == Op::subtract || op == Op::negate || op == Op::multiply || op == Op::divide ||
         op == Op::sin || op == Op::cos;
}

/// The nodes under some outputs, down to the inputs.
class Sweep {
 public:
  Sweep(const std::vector<Expr>& outputs, const std::vector<Expr>& inputs)
      : outputs_(outputs),
        inputs_(inputs.begin(), inputs.end()),
        order_(reachable(outputs, [&](Expr x) { return inputs_.contains(x); })) {
    for (const Expr x : order_)
      if (!inputs_.contains(x))
        for (const Expr operand : x->operands) users_[operand.id()].push_back(x);
  }

  /// The outputs' tangents, given those of some inputs. Only the nodes that move are visited.
  std::vector<Expr> forwards(const Seeds& seeds) const {
    if (outputs_.empty()) return {};
    const Expr zero = outputs_[0].graph().literal(0);
    std::unordered_map<int, Expr> tangents;
    std::set<Expr> pending;
    const auto tangent = [&](Expr x) { return tangents.contains(x.id()) ? tangents[x.id()] : zero; };
    const auto move = [&](Expr x, Expr by) {
      if (by == zero) return;
      tangents[x.id()] = by;
      if (const auto users = users_.find(x.id()); users != users_.end())
        pending.insert(users->second.begin(), users->second.end());
    };
    for (std::size_t k = 0; k < seeds.inputs.size(); ++k) move(seeds.inputs[k], seeds.tangents[k]);
    while (!pending.empty()) {
      const Expr x = pending.extract(pending.begin()).value();
      std::vector<Expr> d(x->operands.size());
      std::ranges::transform(x->operands, d.begin(), tangent);
      move(x, tangent_of(x, d));
    }
    std::vector<Expr> result(outputs_.size());
    std::ranges::transform(outputs_, result.begin(), tangent);
    return result;
  }

  /// The adjoints of `inputs`. Each rule is linear in its tangents, so it serves backwards too.
  std::vector<Expr> backwards(const std::vector<Expr>& weights, const std::vector<Expr>& inputs,
                              bool are_finite) const {
    std::unordered_map<int, Expr> adjoints;
    std::set<Expr> hidden;  // These may be infinite or NaN, though the outputs are not.
    const auto add = [&](Expr x, Expr term) {
      if (const auto [entry, is_new] = adjoints.try_emplace(x.id(), term); !is_new)
        entry->second = entry->second + term;
    };
    for (std::size_t i = 0; i < outputs_.size(); ++i) add(outputs_[i], weights[i]);
    std::set<Expr> moving = inputs_;
    for (const Expr x : order_)
      if (std::ranges::any_of(x->operands, [&](Expr y) { return moving.contains(y); })) moving.insert(x);
    for (auto at = order_.rbegin(); at != order_.rend(); ++at) {
      const Expr x = *at;
      if (inputs_.contains(x) || !adjoints.contains(x.id())) continue;
      const Expr adjoint = adjoints[x.id()];
      for (std::size_t k = 0; k < x->operands.size(); ++k) {
        if (!moving.contains(x->operands[k])) continue;
        std::vector<Expr> d(x->operands.size(), x.graph().literal(0));
        d[k] = x.graph().literal(1);
        const bool is_plain = are_finite && !hidden.contains(x) && has_finite_slopes(x->op);
        if (!is_plain || (x->op == Op::divide && k == 1)) hidden.insert(x->operands[k]);
        add(x->operands[k], node(is_plain ? Op::multiply : Op::product, tangent_of(x, d), adjoint));
      }
    }
    std::vector<Expr> sums(inputs.size());
    std::ranges::transform(inputs, sums.begin(), [&](Expr x) {
      return adjoints.contains(x.id()) ? adjoints[x.id()] : x.graph().literal(0);
    });
    return sums;
  }

 private:
  const std::vector<Expr>& outputs_;
  std::set<Expr> inputs_;
  std::vector<Expr> order_;
  std::unordered_map<int, std::vector<Expr>> users_;
};

}  // namespace

std::vector<std::vector<Expr>> jacobian(const std::vector<Expr>& outputs, const std::vector<Expr>& inputs) {
  std::vector<std::vector<Expr>> result(outputs.size());
  const Sweep sweep(outputs, inputs);
  for (const Expr input : inputs) {
    const std::vector<Expr> column = sweep.forwards({{input}, {input.graph().literal(1)}});
    for (std::size_t i = 0; i < outputs.size(); ++i) result[i].push_back(column[i]);
  }
  return result;
}

std::vector<Expr> gradient(const std::vector<Expr>& outputs, const std::vector<Expr>& weights,
                           const std::vector<Expr>& inputs, bool is_reverse) {
  if (inputs.empty()) return {};
  if (is_reverse) return Sweep(outputs, inputs).backwards(weights, inputs, false);
  std::vector<Expr> sums(inputs.size(), inputs[0].graph().literal(0));
  const auto slopes = jacobian(outputs, inputs);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    for (std::size_t j = 0; j < inputs.size(); ++j) sums[j] = sums[j] + scale(weights[i], slopes[i][j]);
  return sums;
}

std::vector<Expr> gradient_of_finite(const std::vector<Expr>& outputs, const std::vector<Expr>& weights,
                                     const std::vector<Expr>& inputs) {
  return Sweep(outputs, inputs).backwards(weights, inputs, true);
}

Seeds& Seeds::add(const std::vector<Expr>& more_inputs, const std::vector<Expr>& their_tangents) {
  inputs.insert(inputs.end(), more_inputs.begin(), more_inputs.end());
  tangents.insert(tangents.end(), their_tangents.begin(), their_tangents.end());
  return *this;
}

std::vector<Expr> directional(const std::vector<Expr>& outputs, const Seeds& seeds) {
  return Sweep(outputs, seeds.inputs).forwards(seeds);
}

bool can_be_singular(const std::vector<Expr>& roots, unsigned on) {
  const std::vector<Expr> nodes = reachable(roots);
  const auto has = [&](Op op) {
    return std::ranges::any_of(nodes, [&](Expr x) { return x->op == op && x->operands[0].depends(on); });
  };
  return has(Op::pow) || has(Op::sqrt) || (has(Op::log) && has(Op::exp));
}

}  // namespace shoal::graph
