// Reads a run's folder back.
#pragma once

#include <filesystem>

#include "shoal/options.hpp"
#include "shoal/results.hpp"

namespace shoal {

struct SavedRun {
  Run run;
  Options options;       ///< Its solver, its tolerances if they were not the defaults, and what it set.
  std::string observed;  ///< A fingerprint of the observed values, in any order.

  /// `later`, with this run's settings wherever it has none of its own.
  RunOptions continued_by(RunOptions later) const;
};

bool is_run_folder(const std::filesystem::path& folder);
std::string command_of_run(const std::filesystem::path& folder);
/// Empty if there is no run.
std::string job_of_run(const std::filesystem::path& folder);

/// The names of the files that the run in `folder` wrote.
std::vector<std::string> files_of_run(const std::filesystem::path& folder);

SavedRun read_saved_run(const std::filesystem::path& folder);

}  // namespace shoal
