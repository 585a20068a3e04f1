// Effects' coordinates: their gradients, and that centring changes no posterior.
#include <Eigen/LU>
#include <Eigen/SVD>

#include "host/inference/population.hpp"
#include "tests/support/expect.hpp"

namespace shoal::testing {
namespace {

const std::string model = R"(series id
data w
m ~ normal(0, 1)
s[1:3] ~ lognormal(0, 1)
R[1:3, 1:3] ~ lkj(2)
e[id, 1:3] ~ multinormal([m * w, 0, m], sd = s, corr = R)
k[id] ~ lognormal(e[id, 1], s[1])
z[assay] ~ student_t(4, 0, 1)
g[id] ~ gamma(2, rate = s[2])
x(0) = g[id]
x' = e[id, 2] - k[id] * x
observe y ~ normal(x + s[3] * z[assay], exp(e[id, 3])))";
const std::string data = "id,assay,w,time,y\n1,a,2,1,1\n1,b,2,2,0\n2,b,3,1,2\n3,a,1,1,\n";

std::vector<Centring> random_centrings(Index count, Streams& streams) {
  std::vector<Centring> centrings(count);
  for (Centring& centring : centrings) centring = {streams.uniform(), 0.5 + streams.uniform()};
  return centrings;
}

TEST(Groups, GradientsMatchDifferencesUnderAnyCentring) {
  Problem problem(model, data, Coordinates::unconstrained);
  problem.target.solver = {1e-11, 1e-14, largest_step_budget};
  Streams streams(1);
  const Index dimension = problem.target.dimension();
  const Matrix point = 0.2 + 0.3 * streams.uniforms(dimension).transpose().array();
  expect_gradients_match_differences(
      problem.target, problem.target.centre(random_centrings(dimension, streams), point).row(0), 1e-6);
}

TEST(Groups, TheDensityOfAnyCoordinatesIsThatOfTheParametersTimesTheJacobian) {
  Problem natural(model, data);
  Problem problem(model, data, Coordinates::unconstrained);
  Streams streams(2);
  const Index dimension = problem.target.dimension();
  Matrix point = 0.3 * streams.normals(dimension).transpose();
  const Matrix values = problem.target.parameters_at(point);
  const Points expected = natural.target.evaluate(values);
  for (int round = 0; round < 3; ++round) {
    point = problem.target.centre(random_centrings(dimension, streams), point);
    EXPECT_TRUE(problem.target.parameters_at(point).isApprox(values, 1e-12));
    const Matrix steps = 1e-6 * Matrix::Identity(dimension, dimension);
    const Matrix slopes = (problem.target.parameters_at(steps.rowwise() + point.row(0)) -
                           problem.target.parameters_at((-steps).rowwise() + point.row(0))) /
                          2e-6;
    EXPECT_NEAR(problem.target.evaluate(point).log_density(0),
                expected.log_density(0) + std::log(std::abs(slopes.determinant())), 1e-5);
  }
}

TEST(Groups, TheBorderedMetricRecoversANormalFromFewPoints) {
  Streams streams(3);
  Matrix factor = Matrix::Identity(202, 202);
  factor.bottomLeftCorner(200, 2) = 5 * streams.normals(400).reshaped(200, 2);
  const Matrix z = streams.normals(Index{256} * 202).reshaped(256, 202);
  std::vector<Index> sizes(101, 2);
  const Metric metric = Metric::with_border(z * factor.transpose(), -z * factor.inverse(), sizes);
  const Vector stretches = (factor.inverse() * metric.factor()).jacobiSvd().singularValues();
  EXPECT_LT(stretches.maxCoeff() / stretches.minCoeff(), 1.5);
}

}  // namespace
}  // namespace shoal::testing
