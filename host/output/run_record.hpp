// run.json: a run's settings, verdict and costs.
#pragma once

#include <filesystem>

#include "host/inference/sampler.hpp"

namespace shoal {

constexpr int format_version = 1;

/// What is recorded beside the Run.
struct RunDetails {
  const SampleOptions& options;
  const Target& target;
  const Posterior& posterior;
  double compile_seconds = 0;
  int modules_compiled = 0;
};

struct SavedRun {
  Run run;
  std::string observed;  ///< A fingerprint of the observed values, in any order.
};

void write_run_record(const std::filesystem::path& folder, const Run& run, const RunDetails& details);
void write_comparison_record(const std::filesystem::path& folder);

bool is_run_folder(const std::filesystem::path& folder);
SavedRun read_saved_run(const std::filesystem::path& folder);

}  // namespace shoal
