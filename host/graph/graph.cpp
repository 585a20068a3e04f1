#include "host/graph/graph.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <queue>

#include "host/graph/algebra.hpp"

namespace shoal::graph {
namespace {

unsigned dependence_of_leaf(Op op) {
  switch (op) {
    case Op::setting:
    case Op::slot_setting:
      return on_setting;
    case Op::position:
      return on_position;
    case Op::column:
      return on_column;
    case Op::time:
      return on_time;
    case Op::state:
      return on_state;
    case Op::held:
    case Op::cause:
      return on_held;
    default:
      return on_local;
  }
}

Expr integer_power(Expr base, int exponent) {
  if (exponent < 0) return 1 / integer_power(base, -exponent);
  if (exponent == 0) return base.graph().literal(1);
  const Expr even = square(integer_power(base, exponent / 2));
  return exponent % 2 == 0 ? even : even * base;
}

Expr simplified_power(Expr base, Expr exponent) {
  const double power = exponent->known.value_or(NAN);
  if (power == 0.5) return node(Op::sqrt, base);
  if (std::abs(power) <= 16 && power == std::floor(power))
    return integer_power(base, static_cast<int>(power));
  return {};
}

Expr simplified_product(Op op, Expr a, Expr b) {
  if (a.is_literal(0) || b.is_literal(1)) return a;
  if (b.is_literal(0) || a.is_literal(1)) return b;
  if (op != Op::multiply)
    return a->op == Op::literal || (op == Op::product && b->op == Op::literal) ? a * b : Expr{};
  if (a.is_literal(-1)) return -b;
  if (b.is_literal(-1)) return -a;
  if (a->op == Op::negate) return -(a->operands[0] * b);
  if (b->op == Op::negate) return -(a * b->operands[0]);
  return b < a ? b * a : Expr{};
}

Expr simplified_quotient(Expr a, Expr b) {
  if (a.is_literal(0) || b.is_literal(1)) return a;
  // A divisor that is fixed for the chain is inverted once, outside the loops over steps and rows.
  constexpr unsigned inner = on_column | on_time | on_state | on_local | on_held;
  if (b.depends(on_position) && !b.depends(inner) && a.depends(inner)) return a * (1 / b);
  return {};
}

Expr simplified_sum(Op op, Expr a, Expr b) {
  if (b.is_literal(0)) return a;
  if (a.is_literal(0)) return op == Op::add ? b : -b;
  if (b->op == Op::negate) return op == Op::add ? a - b->operands[0] : a + b->operands[0];
  if (op == Op::subtract) return {};
  if (a->op == Op::negate) return b - a->operands[0];
  return b < a ? b + a : Expr{};
}

/// Only literals are dropped: the code must not change with the value of a user's constant. The
/// exceptions are exponents and conditions, where the gain is worth a new compilation.
Expr simplified(Op op, const std::vector<Expr>& operands) {
  const Expr a = operands.front();
  const Expr b = operands.back();
  switch (op) {
    case Op::add:
    case Op::subtract:
      return simplified_sum(op, a, b);
    case Op::multiply:
    case Op::scale:
    case Op::product:
      return simplified_product(op, a, b);
    case Op::divide:
      return simplified_quotient(a, b);
    case Op::pow:
      return simplified_power(a, b);
    case Op::negate:
      return a->op == Op::negate ? a->operands[0] : Expr{};
    case Op::choose:
      if (a->known && !std::isnan(*a->known)) return *a->known != 0 ? operands[1] : b;
      return operands[1] == b ? b : Expr{};
    default:
      return {};
  }
}

}  // namespace

Expr Graph::literal(double value) { return intern({.op = Op::literal, .known = value + 0.0}); }

Expr Graph::constant(double value, int number) {
  return intern({.op = Op::constant, .number = number, .known = value});
}

Expr Graph::leaf(Op op, int number) {
  return intern({.op = op, .number = number, .dependence = dependence_of_leaf(op)});
}

std::vector<Expr> Graph::leaves(Op op, std::size_t count) {
  std::vector<Expr> list(count);
  for (std::size_t k = 0; k < count; ++k) list[k] = leaf(op, static_cast<int>(k));
  return list;
}

Expr Graph::make(Op op, std::vector<Expr> operands) {
  Node node{.op = op};
  if (is_arithmetic(op) && std::ranges::all_of(operands, [](Expr x) { return x->known.has_value(); })) {
    std::array<double, 3> values{};
    std::ranges::transform(operands, values.begin(), [](Expr x) { return *x->known; });
    const double value = arithmetic(op).evaluate(values[0], values[1], values[2]);
    if (std::ranges::all_of(operands, [](Expr x) { return x->op == Op::literal; })) return literal(value);
    node.known = value;
  }
  if (const Expr simpler = simplified(op, operands)) return simpler;

  for (const Expr operand : operands) node.dependence |= operand->dependence;
  node.operands = std::move(operands);
  return intern(std::move(node));
}

Expr Graph::intern(Node node) {
  const auto bits = std::bit_cast<std::uint64_t>(node.operands.empty() ? node.known.value_or(0) : 0.0);
  std::array<int, 3> parts{node.number};
  std::ranges::transform(node.operands, parts.begin(), &Expr::id);
  const auto [entry, is_new] = ids_.try_emplace({node.op, parts, bits}, static_cast<int>(nodes_.size()));
  if (is_new) nodes_.push_back(std::move(node));
  return {this, entry->second};
}

std::vector<Expr> reachable(const std::vector<Expr>& roots, const NodeTest& stop) {
  std::vector<Expr> found;
  for (std::priority_queue<Expr> pending(roots.begin(), roots.end()); !pending.empty();) {
    const Expr next = pending.top();
    pending.pop();
    if (!found.empty() && found.back() == next) continue;
    found.push_back(next);
    if (stop && stop(next)) continue;
    for (const Expr operand : next->operands) pending.push(operand);
  }
  std::ranges::reverse(found);
  return found;
}

std::vector<Expr> frontier(const std::vector<Expr>& roots, const NodeTest& test) {
  std::vector<Expr> nodes = reachable(roots, test);
  std::erase_if(nodes, std::not_fn(test));
  return nodes;
}

std::vector<Expr> leaves_of(const std::vector<Expr>& roots, Op op) {
  return frontier(roots, [op](Expr x) { return x->op == op; });
}

Expr substitute(Expr root, const std::function<Expr(Expr)>& replacement) {
  std::map<Expr, Expr> images;
  const auto is_replaced = [&](Expr x) {
    if (const Expr image = replacement(x)) images[x] = image;
    return images.contains(x);
  };
  for (const Expr x : reachable({root}, is_replaced)) {
    if (images.contains(x)) continue;
    std::vector<Expr> operands;
    for (const Expr operand : x->operands) operands.push_back(images.at(operand));
    images[x] = operands == x->operands ? x : x.graph().make(x->op, operands);
  }
  return images.at(root);
}

}  // namespace shoal::graph
