#include "host/inference/target.hpp"

#include <algorithm>

#include "host/inference/streams.hpp"

namespace shoal {

Target::Target(Backend& backend, const Model& model, const Schedule& schedule, Coordinates coordinates,
               Solver method)
    : backend_(backend),
      model_(model),
      schedule_(schedule),
      method_(method),
      formulas_(model, schedule, coordinates),
      program_(backend, model, Task::evaluate, method, schedule, coordinates) {}

bool Target::notice_stiffness(const Matrix& positions, const Vector& steps, double share) {
  constexpr double fewest_stiff_steps = 300;
  const auto share_of = [](Index some, Index all) {
    return static_cast<double>(some) / static_cast<double>(all);
  };
  const bool was_stiff = is_stiff();
  if (!program_.may_switch() ||
      (!was_stiff && share_of((steps.array() >= fewest_stiff_steps).count(), steps.size()) <= share))
    return false;
  program_.follow(Program::probing);
  const Points probe = evaluate(positions(spread_indices(positions.rows(), 128), Eigen::all));
  const double found = share_of(probe.count(kernel::stiff), probe.size());
  program_.follow(found > 0.9 && kernels().segments() == 1 ? Program::implicit
                  : found > share || was_stiff             ? Program::shared
                                                           : Program::one_method);
  if (was_stiff || !is_stiff()) return false;
  if (on_stiffness) on_stiffness();
  return true;
}

void Target::allow_steps(double steps) {
  solver.step_budget = std::max(solver.step_budget, std::min(20 * steps, largest_step_budget));
}

DeviceRows Target::make_workspace(Index chains) const {
  return {backend_,
          kernels().segments() *
              kernel::partial_rows(static_cast<Index>(model_.shared_slots), std::ssize(model_.slots)),
          chains};
}

kernel::EvaluateArguments Target::arguments(const DeviceRows& points, const DeviceRows& workspace) const {
  return {.grid = {round_up(points.chains(), backend_.width()), kernels().segments()},
          .layout = {dimension()},
          .points = points.view(),
          .workspace = workspace.view(),
          .data = kernels().data(),
          .solver = solver};
}

void Target::add_launches(std::vector<Launch>& launches, const DeviceRows& points,
                          const DeviceRows& workspace, Derivatives derivatives) const {
  add_launches(launches, arguments(points, workspace), derivatives);
}

void Target::add_launches(std::vector<Launch>& launches, kernel::EvaluateArguments arguments,
                          Derivatives derivatives) const {
  program_.add_solves(launches, derivatives == Derivatives::gradient ? "shoal_gradient" : "shoal_value",
                      arguments);
  arguments.grid.segments = 1;
  launches.emplace_back(kernels()["shoal_total"], arguments);
}

Points Target::evaluate(const Matrix& positions, Derivatives derivatives, const Matrix& limits) {
  const kernel::PointLayout layout{dimension()};
  const Index count = positions.rows();
  const Index lanes = round_up(count, backend_.width());

  Matrix block = Matrix::Zero(lanes, layout.rows());
  block.topLeftCorner(count, dimension()) = positions;
  block.col(layout.status()).tail(lanes - count).setConstant(kernel::skipped);
  const DeviceRows points(backend_, layout.rows(), lanes);
  points.upload(block);
  const DeviceRows workspace = make_workspace(points.chains());

  kernel::EvaluateArguments launch = arguments(points, workspace);

  const DeviceRows own_limits(backend_, limits.cols(), points.chains());
  if (limits.size() > 0) own_limits.upload(limits);
  launch.limits = own_limits.view();
  launch.minibatch = minibatch;
  std::vector<Launch> launches;
  add_launches(launches, launch, derivatives);
  backend_.run_share(launches);
  (derivatives == Derivatives::gradient ? gradient_count : value_count) +=
      static_cast<double>(count) / static_cast<double>(minibatch.every);

  Points result{points.download().topRows(count)};
  result.cells.col(layout.log_likelihood()) *= static_cast<double>(minibatch.every);
  result.cells.middleCols(layout.likelihood_gradient(0), dimension()) *= static_cast<double>(minibatch.every);
  return result;
}

Points Target::evaluate_by_either_method(const Matrix& positions, Derivatives derivatives) {
  if (program_.may_switch() && !is_stiff()) program_.follow(Program::probing);
  Points points = evaluate(positions, derivatives);
  if (points.count(kernel::stiff) == 0) return points;
  program_.follow(Program::shared);
  return evaluate(positions, derivatives);
}

Matrix Target::centre(const std::vector<Centring>& centrings, Matrix positions) {
  if (!model_.is_hierarchical()) return positions;
  const Matrix values = parameters_at(positions);
  program_.centre(formulas_.centrings = centrings);
  for (const std::size_t i : model_.prior_order)
    if (const auto at = static_cast<Index>(i); model_.parameters[i].spread)
      positions.col(at) = compute({model_.parameters[i].coordinate}, positions, values.col(at));
  return positions;
}

}  // namespace shoal
