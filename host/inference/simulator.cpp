#include "host/inference/simulator.hpp"

#include <algorithm>

namespace shoal {

OutputLayout::OutputLayout(const Model& model, kernel::Extras extras)
    : observations(std::ssize(model.observations)),
      first_draw(std::ssize(model.states) + std::ranges::count_if(model.reports, &Report::varies)),
      per_row(first_draw + observations * (1 + extras)) {}

Simulator::Simulator(Backend& backend, const Model& model, const Schedule& schedule, Solver method)
    : backend_(backend),
      model_(model),
      schedule_(schedule),
      kernels_(backend, model, generate_code(model, Task::simulate, method), {&schedule, 1},
               Coordinates::natural) {}

Simulator::Batch Simulator::make_batch(Index trajectories, Index first_row, Index end_row,
                                       kernel::Extras extras) const {
  const std::vector<Index>& ranges = kernels_.row_ranges();
  const Index first = std::upper_bound(ranges.begin(), ranges.end() - 1, first_row) - ranges.begin() - 1;
  const Index end = std::max<Index>(first + 1, std::ranges::lower_bound(ranges, end_row) - ranges.begin());
  Batch batch{{backend_, std::ssize(model_.variables()), trajectories},
              {backend_, (end_row - first_row) * OutputLayout(model_, extras).per_row, trajectories},
              {backend_, end - first, trajectories}};
  batch.arguments = {.grid = {0, end - first},
                     .positions = batch.variables.view(),
                     .outputs = batch.outputs.view(),
                     .statuses = batch.statuses.view(),
                     .data = kernels_.data(),
                     .first_segment = first,
                     .first_row = first_row,
                     .end_row = end_row,
                     .extras = extras};
  return batch;
}

Matrix Simulator::run(const Batch& batch, const Origin& origin, Index first, Index count) {
  kernel::SimulateArguments arguments = batch.arguments;
  arguments.grid.chains = round_up(count, backend_.width());
  arguments.solver = solver;
  arguments.seed = origin.seed;
  arguments.first_trajectory = first;
  arguments.draws_prior = origin.parameters.rows() == 0 ? 1 : 0;
  if (origin.parameters.size() > 0)
    batch.variables.upload(Matrix::NullaryExpr(count, origin.parameters.cols(), [&](Index k, Index i) {
      return origin.parameters((first + k) % origin.parameters.rows(), i);
    }));
  kernel::SimulateArguments drawing = arguments;
  drawing.grid.segments = 1;
  backend_.run(
      std::vector<Launch>{{kernels_["shoal_draw"], drawing}, {kernels_["shoal_simulate"], arguments}});

  const Index segments = arguments.grid.segments;
  const bool last_goes_on = kernels_.row_ranges()[arguments.first_segment + segments] > arguments.end_row;
  return batch.statuses.download(0, segments - (last_goes_on ? 1 : 0)).topRows(count);
}

Simulator::Sample Simulator::sample(const Origin& origin, Index count, kernel::Extras extras) {
  const Batch batch = make_batch(count, 0, static_cast<Index>(schedule_.rows()), extras);
  run(batch, origin, 0, count);
  return {batch.variables.download(), batch.outputs.download()};
}

}  // namespace shoal
