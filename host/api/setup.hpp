// Steps that the public functions share.
#pragma once

#include <oneapi/tbb/global_control.h>

#include <filesystem>

#include "host/backend/devices.hpp"
#include "host/inference/draws.hpp"
#include "host/inference/ensemble.hpp"
#include "host/inference/target.hpp"
#include "host/output/run_record.hpp"
#include "host/support/stopwatch.hpp"

namespace shoal {

/// Throws InputError, which gives the option, its value and the rule, unless `holds`.
void require_option(bool holds, std::string_view name, double value, std::string_view rule);

kernel::SolverSettings solver_settings(const Options& options);

/// Throws InputError if a fixed step would take too long to cover the schedule.
void check_step_count(const kernel::SolverSettings& solver, const Schedule& schedule);

/// A command that writes a run's folder, from its inputs to its saving.
class Work {
 public:
  Work(Command command, const Input& model_text, std::filesystem::path folder, RunOptions options);

  /// Checks that there is something to fit, and reads it.
  void read_observations(const Input& data, const NamedValues& init);

  /// Picks a device for `solves` solves, `at_once` at a time, each with `tangents` tangents.
  Backend& open_device(double at_once, double solves, std::size_t tangents);

  /// Waits for the modules, which began to compile when the device was opened.
  void await(std::initializer_list<const Module*> modules, std::initializer_list<const ModelKernels*> models);

  /// Adds the bands of a fit's draws to the run. Gives the log-likelihood of as many of them as fit in
  /// memory, or nothing if too few do.
  Matrix add_bands(Simulator& simulator, const Draws& draws);

  /// Writes the folder. `fill` adds the command's own files.
  Run save(const std::function<void(const std::filesystem::path&)>& fill);

  const RunOptions options;  ///< Its `progress` can always be called.
  const kernel::SolverSettings solver;
  Model model;
  Schedule schedule;
  std::optional<Input> data;
  Run run;
  RunDetails details;

 private:
  Stopwatch total_;
  Stopwatch compiling_;
  std::filesystem::path folder_;
  tbb::global_control thread_limit_;
  ChosenDevice device_;
};

}  // namespace shoal
