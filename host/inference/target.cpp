#include "host/inference/target.hpp"

#include <algorithm>

namespace shoal {

Target::Target(Backend& backend, const Model& model, std::span<const Schedule> problems,
               Coordinates coordinates, Solver method)
    : backend_(backend),
      model_(model),
      problems_(problems),
      method_(method),
      settings_(settings_for(problems.front(), coordinates)),
      kernels_(backend, model, generate_code(model, Task::evaluate, method), problems, coordinates) {}

void Target::allow_steps(double steps) {
  solver.step_budget = std::max(solver.step_budget, std::min(20 * steps, largest_step_budget));
}

DeviceRows Target::make_workspace(Index chains) const {
  return {backend_, kernels_.segments() * (kernel::partial_gradient + dimension()), chains};
}

kernel::EvaluateArguments Target::arguments(const DeviceRows& points, const DeviceRows& workspace) const {
  const Index problems = std::ssize(problems_);
  return {.grid = {round_up(points.chains() / problems, backend_.width()), kernels_.segments(), problems},
          .points = points.view(),
          .workspace = workspace.view(),
          .data = kernels_.data(),
          .solver = solver};
}

void Target::add_launches(std::vector<Launch>& launches, const DeviceRows& points,
                          const DeviceRows& workspace, Derivatives derivatives) const {
  add_launches(launches, arguments(points, workspace), derivatives);
}

void Target::add_launches(std::vector<Launch>& launches, kernel::EvaluateArguments arguments,
                          Derivatives derivatives) const {
  launches.emplace_back(kernels_[derivatives == Derivatives::gradient ? "shoal_gradient" : "shoal_value"],
                        arguments);
  arguments.grid.segments = 1;
  launches.emplace_back(kernels_["shoal_total"], arguments);
}

Points Target::evaluate(const Matrix& positions, Derivatives derivatives, const Matrix& limits) {
  const kernel::PointLayout layout{dimension()};
  const Index count = positions.rows();
  const Index lanes = round_up(count, backend_.width());
  const Index problems = std::ssize(problems_);
  Matrix block = Matrix::Zero(lanes, layout.rows());
  block.topLeftCorner(count, dimension()) = positions;
  block.col(layout.status()).tail(lanes - count).setConstant(kernel::skipped);
  const DeviceRows points(backend_, layout.rows(), lanes * problems);
  points.upload(block.replicate(problems, 1));
  const DeviceRows workspace = make_workspace(points.chains());

  kernel::EvaluateArguments launch = arguments(points, workspace);

  const DeviceRows own_limits(backend_, limits.cols(), points.chains());
  if (limits.size() > 0) own_limits.upload(limits);
  launch.limits = own_limits.view();
  std::vector<Launch> launches;
  add_launches(launches, launch, derivatives);
  backend_.run(launches);
  (derivatives == Derivatives::gradient ? gradient_count : value_count) +=
      static_cast<double>(count * problems);

  std::vector<Index> kept;
  for (Index k = 0; k < points.chains(); ++k)
    if (k % lanes < count) kept.push_back(k);
  return Points{points.download()}.select(kept);
}

Matrix Target::variables_at(const Matrix& positions) const {
  std::vector<Expr> expressions;
  for (const Report& variable : model_.variables()) expressions.push_back(variable.value);
  return compute(expressions, positions);
}

Matrix Target::compute(const std::vector<Expr>& expressions, const Matrix& positions,
                       const Vector& local) const {
  const auto count = static_cast<std::size_t>(positions.rows());
  const auto values = interpret(expressions, count, [&](graph::Op op, int number) {
    if (op == graph::Op::setting) return std::span(&settings_[number], 1);
    return std::span(op == graph::Op::local ? local.data() : positions.col(number).data(), count);
  });
  Matrix result(positions.rows(), std::ssize(values));
  for (Index k = 0; k < result.cols(); ++k) result.col(k) = Vector::Map(values[k].data(), result.rows());
  return result;
}

}  // namespace shoal
