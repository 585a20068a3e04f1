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

/// sum_i (i + 1) tanh((A v)_i), for a matrix and a vector that both hold parameters.
Expr layer(graph::Graph& graph, Expr a, Expr b) {
  const Expr matrix =
      graph.make(Op::list, {a, graph.constant(2), graph.constant(-1), b, a * b, graph.constant(0.5)});
  const Expr product = graph.matrix_product(matrix, graph.make(Op::list, {b, exp(a)}));
  return graph.sum(3, [&](Expr i) { return (i + 1) * node(Op::tanh, element(product, i)); });
}

TEST(Graph, ArraysSumsAndMatrixProductsStayLoopsAndDifferentiate) {
  Model model = build_model({"m.shoal", "a, b ~ flat()\nobserve y ~ normal(0, 1)"});
  const Expr mean = layer(*model.graph, model.parameters[0].value, model.parameters[1].value);
  model.observations[0].law.arguments[0] = mean;
  EXPECT_THAT(generate_code(model).source, ::testing::HasSubstr("for (int i1 = 0; i1 < 2; ++i1)"));

  const Schedule schedule = make_schedule(model, Table("d.csv", "y\n0\n", {"y"}));
  Target target(cpu(), model, {&schedule, 1}, Coordinates::natural);
  const Vector point{{0.3, -0.7}};
  const Eigen::Vector3d product = Matrix{{0.3, 2}, {-1, -0.7}, {-0.21, 0.5}} * Vector{{-0.7, std::exp(0.3)}};
  const double expected = product.array().tanh().matrix().dot(Eigen::Vector3d(1, 2, 3));
  EXPECT_NEAR(target.compute({mean}, point.transpose())(0, 0), expected, 1e-14);
  EXPECT_NEAR(target.evaluate(point.transpose()).log_likelihoods()[0],
              -0.5 * expected * expected - graph::half_log_two_pi, 1e-13);
  expect_gradients_match_differences(target, point, 1e-8);
}

}  // namespace
}  // namespace shoal::testing
