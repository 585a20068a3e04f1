// Steps that the public functions share.
#pragma once

#include <oneapi/tbb/global_control.h>

#include <filesystem>

#include "host/backend/devices.hpp"
#include "host/inference/draws.hpp"
#include "host/inference/ensemble.hpp"
#include "host/inference/target.hpp"
#include "host/output/run_record.hpp"
#include "host/report/report.hpp"
#include "host/support/stopwatch.hpp"

namespace shoal {

/// Throws InputError, which gives the option, its value and the rule, unless `holds`.
void require_option(bool holds, std::string_view name, double value, std::string_view rule);

/// Throws InputError if there are none.
const Input& required_data(const Problem& problem);

void check_options(const SampleOptions& options);
void require_proper_priors(const Model& model);

/// `values`, with each name of an array replaced by its parameters'. `flag` is for the error if one names
/// nothing.
NamedValues by_parameter(const Model& model, const NamedValues& values, std::string_view flag);

kernel::SolverSettings solver_settings(const Options& options);

/// Throws InputError if a fixed step would take too long to cover the schedule.
void check_step_count(const kernel::SolverSettings& solver, const Schedule& schedule);

/// A command that writes a run's folder, from its inputs to its saving.
class Work {
 public:
  Work(Command command, const Problem& problem, std::filesystem::path folder, RunOptions given);

  /// A part of `whole`, which runs on `device` and is not saved.
  Work(const Work& whole, Backend& device);

  /// Keeps the text for the folder. The model's columns, and any `others`, show where the header is.
  Table read_table(const Input& text, const std::vector<std::string>& others = {});
  void bind_rows(const Table* table, Use use, const std::vector<double>& grid = {});
  /// Binds the rows to fit, and checks that there is something to.
  void bind(const Table& table, const NamedValues& init);

  /// Gives the run a checkpoint and, if it is resumed, that checkpoint's seed. The table must have been read.
  /// Gives the saved run instead, if there is nothing left to resume.
  std::optional<Run> prepare_checkpoint(const SampleOptions& sampling, int replicates = 0);
  /// Picks a device for `solves` solves, `at_once` at a time, each with `tangents` tangents.
  Backend& open_device(double at_once, double solves, std::size_t tangents);

  /// Waits for the modules, which began to compile when the device was opened.
  void await(std::initializer_list<const Module*> modules, std::initializer_list<const ModelKernels*> models);

  /// Adds the bands of a fit's draws to the run. Gives the log-likelihood of as many of them as fit in
  /// memory, or nothing if too few do.
  Matrix add_bands(Simulator& simulator, const Draws& draws);

  /// Writes the folder. `fill` adds the command's own files. Meanwhile `complete` may add to the run and the
  /// pictures.
  Run save(
      const std::function<void(const std::filesystem::path&)>& fill = [](const auto& /*fresh*/) {},
      const std::function<void()>& complete = [] {});

  bool is_part() const { return lent_ != nullptr; }

  const RunOptions options;  ///< Its `progress` can always be called.
  const kernel::SolverSettings solver;
  Model model;
  Schedule schedule;
  std::optional<Input> data;
  Run run;
  RunDetails details;
  Pictures pictures;
  std::shared_ptr<Checkpoint> checkpoint;

 private:
  RunOptions with_progress(RunOptions given);

  bool keeps_checkpoint_ = false;
  std::vector<std::string> log_scaled_;
  Stopwatch total_;
  Stopwatch compiling_;
  std::filesystem::path folder_;
  tbb::global_control thread_limit_;
  ChosenDevice device_;
  Backend* lent_ = nullptr;
};

}  // namespace shoal
