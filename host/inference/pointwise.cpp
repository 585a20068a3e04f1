#include "host/inference/pointwise.hpp"

#include <fmt/format.h>

#include "host/inference/draw_store.hpp"
#include "host/inference/streams.hpp"

namespace shoal {

Pointwise::Pointwise(Simulator& simulator) : simulator_(simulator) {
  const Model& model = simulator.model();
  const Schedule& schedule = simulator.schedule();
  const OutputLayout layout(model, kernel::with_densities);
  const auto watch = [&](const std::string& name, Index output, const std::vector<std::size_t>& rows) {
    for (const Index k : spread_indices(std::ssize(rows), 128)) {
      names_.push_back(fmt::format("{} at {}", name, schedule.line_of(rows[k])));
      cells_.push_back(layout.at(rows[k], output));
    }
  };
  for (Index output = std::ssize(model.states); const Report& report : model.reports)
    if (report.varies) watch(report.name, output++, schedule.rows_in_table_order());
  for (std::size_t k = 0; k < model.observations.size(); ++k)
    watch("the log-likelihood of " + model.observations[k].name, layout.density(k), schedule.scored_rows(k));
}

Matrix Pointwise::operator()(const Matrix& parameters, const kernel::SolverSettings& solver) const {
  simulator_.solver = solver;
  const Index per_draw =
      OutputLayout(simulator_.model(), kernel::with_densities).at(simulator_.schedule().rows(), 0);
  const Index at_once = round_up(DrawStore::values_at_once / per_draw + 1, 16);
  Matrix values(parameters.rows(), std::ssize(cells_));
  for (Index first = 0; first < values.rows(); first += at_once) {
    const Index count = std::min(at_once, values.rows() - first);
    values.middleRows(first, count) =
        simulator_.sample({0, parameters.middleRows(first, count)}, count, kernel::with_densities)
            .outputs(Eigen::all, cells_);
  }
  return values;
}

}  // namespace shoal
