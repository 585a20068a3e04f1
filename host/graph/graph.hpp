// The expression graph. Equal subexpressions are one node, structural zeros and ones are dropped as nodes
// are made, and every node knows what it depends on.
#pragma once

#include <boost/unordered_map.hpp>

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "host/graph/operations.hpp"

namespace shoal::graph {

/// The leaves that a node is computed from, which decide the outermost level at which it can be computed.
enum Dependence : unsigned {
  on_setting = 1U,
  on_position = 2U,
  on_column = 4U,
  on_time = 8U,
  on_state = 16U,
  on_local = 32U,
  on_held = 64U,
};

class Graph;
struct Node;

/// A handle to a node. Operands are older than their users, so sorted handles are in evaluation order.
class Expr {
 public:
  Expr() = default;
  Expr(Graph* graph, int id) : graph_(graph), id_(id) {}

  const Node* operator->() const;
  Graph& graph() const { return *graph_; }
  int id() const { return id_; }
  explicit operator bool() const { return graph_ != nullptr; }
  bool operator==(const Expr& other) const { return id_ == other.id_; }
  auto operator<=>(const Expr& other) const { return id_ <=> other.id_; }

  bool is_literal(double value) const;
  bool depends(unsigned on) const;
  bool depends_only(unsigned on) const { return !depends(~on); }

 private:
  Graph* graph_ = nullptr;
  int id_ = -1;
};

struct Node {
  Op op = Op::literal;
  std::vector<Expr> operands;
  int number = 0;  ///< Which leaf of its kind.
  std::optional<double> known;
  unsigned dependence = 0;
};

class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Expr literal(double value);
  /// Constants with different `number` stay apart, so that the code does not depend on their values.
  Expr constant(double value, int number = 0);
  Expr leaf(Op op, int number = 0);
  /// The leaves numbered from 0.
  std::vector<Expr> leaves(Op op, std::size_t count);
  /// Any node that has operands.
  Expr make(Op op, std::vector<Expr> operands);

  const Node& node(int id) const { return nodes_[id]; }
  std::size_t size() const { return nodes_.size(); }

 private:
  Expr intern(Node node);

  std::deque<Node> nodes_;
  /// The operation, the operands' ids or a leaf's number, and a leaf's value.
  using Key = std::tuple<Op, std::array<int, 3>, std::uint64_t>;
  boost::unordered_map<Key, int> ids_;
};

inline const Node* Expr::operator->() const { return &graph_->node(id_); }
inline bool Expr::is_literal(double value) const {
  return (*this)->op == Op::literal && (*this)->known == value;
}
inline bool Expr::depends(unsigned on) const { return ((*this)->dependence & on) != 0; }

using NodeTest = std::function<bool(Expr)>;

/// The nodes that `roots` are computed from, in evaluation order. The walk does not go below a node that
/// passes `stop`, which sees each node once, from the newest to the oldest.
std::vector<Expr> reachable(const std::vector<Expr>& roots, const NodeTest& stop = {});

/// The outermost nodes under `roots` that pass `test`.
std::vector<Expr> frontier(const std::vector<Expr>& roots, const NodeTest& test);

std::vector<Expr> leaves_of(const std::vector<Expr>& roots, Op op);

/// `root` with every node for which `replacement` gives an expression replaced by it.
Expr substitute(Expr root, const std::function<Expr(Expr)>& replacement);

}  // namespace shoal::graph
