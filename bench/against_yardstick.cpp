// The cost and the errors of a lynx-hare gradient on one core, beside the hand-specialised kernel's.
#include <fmt/format.h>

#include "bench/yardstick.hpp"
#include "host/backend/cpu/cpu_backend.hpp"
#include "host/support/stopwatch.hpp"
#include "tests/support/problem.hpp"

namespace shoal {
namespace {

Matrix likelihood_and_gradient(const Points& points) {
  return (Matrix(points.size(), 9) << points.log_likelihoods(), points.likelihood_gradients()).finished();
}

void print_errors(const char* name, const Matrix& results, const Matrix& exact, const Matrix& points) {
  const Matrix errors = results - exact;
  const Vector gradient = errors.rightCols(8).cwiseProduct(points).rowwise().norm();
  const double root = std::sqrt(points.rows());
  fmt::print(
      "{:<10} log-likelihood error: rms {:.2e}, worst {:.2e}; error of the gradient by log parameters: rms "
      "{:.2e}, worst {:.2e}\n",
      name, errors.col(0).norm() / root, errors.col(0).cwiseAbs().maxCoeff(), gradient.norm() / root,
      gradient.maxCoeff());
}

void compare() {
  constexpr int count = 4096;
  const auto backend = make_cpu_backend({.threads = 1});
  const std::string model = testing::example("lynx_hare.shoal");
  const std::string data = testing::example("lynx_hare.csv");
  testing::Problem natural(model, data, Coordinates::natural, *backend);
  testing::Problem sampled(model, data, Coordinates::unconstrained, *backend);
  const Matrix points = testing::scattered(testing::lynx_hare_centre(), count, 0.1);
  const Matrix by_column = points.transpose();

  Matrix theirs(9, count);
  double yardstick = HUGE_VAL;
  double gradient = HUGE_VAL;
  double sampling = HUGE_VAL;
  for (kernel::Word repeat = 1; repeat <= 30; ++repeat) {
    yardstick = std::min(yardstick, run_yardstick(by_column.data(), count, theirs.data()) / count);
    const Stopwatch stopwatch;
    natural.target.evaluate(points);
    gradient = std::min(gradient, stopwatch.seconds() / count);
    const Cost cost = sampled.sample({.seed = repeat}).sampling;
    sampling = std::min(sampling, cost.seconds / cost.gradients);
  }
  fmt::print(
      "yardstick {:.2f} us; the same points {:.2f} us, ratio {:.2f}; sampling, with its diagnostics, {:.2f} "
      "us, ratio {:.2f}\n",
      1e6 * yardstick, 1e6 * gradient, gradient / yardstick, 1e6 * sampling, sampling / yardstick);

  const Points evaluated = natural.target.evaluate(points);
  fmt::print("{:.1f} steps a solve\n", evaluated.steps().mean());
  const Matrix ours = likelihood_and_gradient(evaluated);
  natural.target.solver = {1e-13, 1e-16, largest_step_budget};
  const Matrix exact = likelihood_and_gradient(natural.target.evaluate(points));
  print_errors("yardstick", theirs.transpose(), exact, points);
  print_errors("shoal", ours, exact, points);
}

}  // namespace
}  // namespace shoal

int main() { shoal::compare(); }
