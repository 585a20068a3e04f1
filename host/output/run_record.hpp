// Writes run.json: a run's settings, verdict and costs.
#pragma once

#include <filesystem>

#include "host/inference/sampler.hpp"

namespace shoal {

constexpr int format_version = 1;

/// What is recorded beside the Run.
struct RunDetails {
  const RunOptions& options;
  std::string model;
  std::string data;
  std::string source_run;  ///< Of a prediction.
  NamedValues init;
  double ess = NAN;
  std::vector<std::string> by;
  kernel::SolverSettings solver;  ///< As finally used.
  bool is_stiff = false;          ///< Whether the implicit method was brought in.
  Cost warmup;
  Cost sampling;
  double compile_seconds = 0;
  int modules_compiled = 0;
  std::string observed;
  std::string job;  ///< By which --resume knows a finished run.
  const Posterior* posterior = nullptr;
};

/// A hash of the observed values, in any order.
std::string observed_fingerprint(const Model& model, const Schedule& schedule);

/// These come last, since they list the folder's files.
void write_run_record(const std::filesystem::path& folder, const Run& run, const RunDetails& details);
void write_comparison_record(const std::filesystem::path& folder);

}  // namespace shoal
