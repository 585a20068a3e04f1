// Follows a model's trajectories through the rows of a schedule, on a device.
#pragma once

#include "host/inference/device_rows.hpp"
#include "host/inference/model_kernels.hpp"

namespace shoal {

/// Where a row's values lie among the outputs of a simulation.
struct OutputLayout {
  OutputLayout(const Model& model, kernel::Extras extras);

  Index draw(std::size_t observation) const { return first_draw + static_cast<Index>(observation); }
  Index density(std::size_t observation) const { return draw(observation) + observations; }
  Index mean(std::size_t observation) const { return density(2 * observation) + observations; }
  Index variance(std::size_t observation) const { return mean(observation) + 1; }
  Index at(std::size_t row, Index output) const { return static_cast<Index>(row) * per_row + output; }

  Index observations;
  Index first_draw;  ///< The states and the reports that vary come before it.
  Index per_row;
};

/// Where the trajectories' parameters and noise come from.
struct Origin {
  kernel::Word seed = 0;
  /// A row of parameters, as written, for each trajectory in turn. Without rows they are drawn from the
  /// prior, as is a NaN in a model with groups.
  Matrix parameters;
};

class Simulator {
 public:
  /// The backend, model and schedule must outlive the simulator.
  Simulator(Backend& backend, const Model& model, const Schedule& schedule,
            Solver method = Solver::automatic);

  Backend& backend() const { return backend_; }
  const Model& model() const { return model_; }
  const Schedule& schedule() const { return schedule_; }
  const ModelKernels& kernels() const { return program_.kernels(); }
  bool is_stiff() const { return program_.plan() == Program::shared; }
  /// Compiles the implicit method ahead of need.
  void expect_stiffness() { program_.compile_implicit(); }

  /// Device memory for some trajectories over the rows from `first_row` up to `end_row`.
  struct Batch {
    DeviceRows variables;  ///< Model::variables().
    DeviceRows outputs;
    DeviceRows statuses;
    kernel::SimulateArguments arguments;
  };
  Batch make_batch(Index trajectories, Index first_row, Index end_row, kernel::Extras extras) const;

  /// Fills a batch with `count` trajectories, from the one numbered `first`. Gives the status of each of
  /// them, the worst over the segments that end within the batch's rows.
  Vector run(const Batch& batch, const Origin& origin, Index first, Index count);

  /// Everything about the first few trajectories, with a row for each.
  struct Sample {
    Matrix variables;
    Matrix outputs;  ///< NaN past where a solve failed.
  };
  Sample sample(const Origin& origin, Index count, kernel::Extras extras = kernel::no_extras);

  kernel::SolverSettings solver = default_solver_settings;

 private:
  /// The parameters of some trajectories and, for a model with groups, their reports.
  Matrix variables_of(const Origin& origin, Index first, Index count) const;

  Backend& backend_;
  const Model& model_;
  const Schedule& schedule_;
  Program program_;
};

}  // namespace shoal
