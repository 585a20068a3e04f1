#include "host/inference/simulator.hpp"

#include <algorithm>

#include "kernels/random.hpp"

namespace shoal {

OutputLayout::OutputLayout(const Model& model, kernel::Extras extras)
    : observations(std::ssize(model.observations)),
      first_draw(std::ssize(model.states) + std::ranges::count_if(model.reports, &Report::varies)),
      per_row(first_draw + observations * (1 + extras)) {}

Simulator::Simulator(Backend& backend, const Model& model, const Schedule& schedule, Solver method)
    : backend_(backend),
      model_(model),
      schedule_(schedule),
      program_(backend, model, Task::simulate, method, schedule, Coordinates::natural) {
  if (program_.may_switch()) program_.follow(Program::probing);
}

Simulator::Batch Simulator::make_batch(Index trajectories, Index first_row, Index end_row,
                                       kernel::Extras extras) const {
  const std::vector<Index>& ranges = kernels().row_ranges();
  const Index first = std::upper_bound(ranges.begin(), ranges.end() - 1, first_row) - ranges.begin() - 1;
  const Index end = std::max<Index>(first + 1, std::ranges::lower_bound(ranges, end_row) - ranges.begin());
  Batch batch{{backend_, std::max<Index>(1, std::ssize(model_.variables())), trajectories},
              {backend_, (end_row - first_row) * OutputLayout(model_, extras).per_row, trajectories},
              {backend_, end - first, trajectories}};
  batch.arguments = {.grid = {0, end - first},
                     .positions = batch.variables.view(),
                     .outputs = batch.outputs.view(),
                     .statuses = batch.statuses.view(),
                     .data = kernels().data(),
                     .first_segment = first,
                     .first_row = first_row,
                     .end_row = end_row,
                     .extras = extras};
  return batch;
}

Matrix Simulator::variables_of(const Origin& origin, Index first, Index count) const {
  const Matrix& given = origin.parameters;
  if (given.size() == 0 && model_.groupings.empty()) return {};
  Matrix values = Matrix::NullaryExpr(count, std::ssize(model_.parameters), [&](Index k, Index i) {
    return given.size() == 0 ? NAN : given((first + k) % given.rows(), i);
  });
  if (model_.groupings.empty()) return values;
  const Formulas formulas(model_, schedule_, Coordinates::natural);
  for (const std::size_t number : model_.prior_order) {
    const auto i = static_cast<Index>(number);
    if (!std::isnan(values(0, i))) continue;
    const Vector uniforms = Vector::NullaryExpr(count, [&](Index k) {
      return kernel::Random(origin.seed, first + k, i, kernel::Purpose::prior).uniform();
    });
    values.col(i) = formulas({model_.parameters[number].draw}, values, uniforms);
  }
  return formulas.variables(values);
}

Vector Simulator::run(const Batch& batch, const Origin& origin, Index first, Index count) {
  kernel::SimulateArguments arguments = batch.arguments;
  arguments.grid.chains = round_up(count, backend_.width());
  arguments.solver = solver;
  arguments.seed = origin.seed;
  arguments.first_trajectory = first;
  arguments.draws_prior = origin.parameters.rows() == 0 ? 1 : 0;
  const bool has_groups = !model_.groupings.empty();
  if (const Matrix variables = variables_of(origin, first, count); variables.size() > 0)
    batch.variables.upload(variables);
  kernel::SimulateArguments drawing = arguments;
  drawing.grid.segments = 1;
  std::vector<Launch> launches;
  if (!has_groups) launches.emplace_back(kernels()["shoal_draw"], drawing);
  program_.add_solves(launches, "shoal_simulate", arguments);
  backend_.run_share(launches);
  Matrix statuses = batch.statuses.download().topRows(count);
  if ((statuses.array() == kernel::stiff).any()) {
    program_.follow(Program::shared);
    return run(batch, origin, first, count);
  }
  if (kernels().row_ranges()[arguments.first_segment + statuses.cols()] > arguments.end_row)
    statuses.rightCols(1).setZero();
  return statuses.rowwise().maxCoeff();
}

Simulator::Sample Simulator::sample(const Origin& origin, Index count, kernel::Extras extras) {
  const Batch batch = make_batch(count, 0, static_cast<Index>(schedule_.rows()), extras);
  run(batch, origin, 0, count);
  return {batch.variables.download(), batch.outputs.download()};
}

}  // namespace shoal
