// The graph's sharing, levels, and loops.
#include "host/graph/algebra.hpp"
#include "host/graph/derivative.hpp"
#include "tests/support/expect.hpp"

namespace shoal::testing {
namespace {

using graph::Op;

TEST(Graph, SharesSubexpressionsAndDropsStructuralZeros) {
  graph::Graph graph;
  const Expr x = graph.leaf(Op::position, 0);
  const Expr y = graph.leaf(Op::state, 0);
  EXPECT_EQ(exp(x * y), exp(y * x));
  EXPECT_TRUE(graph::jacobian({exp(x) + 3}, {y})[0][0].is_literal(0));
  EXPECT_EQ(graph::jacobian({x * y}, {y})[0][0], x);
  EXPECT_EQ((exp(x) * y)->dependence, graph::on_position | graph::on_state);
}

}  // namespace
}  // namespace shoal::testing
