// A run's folder appears whole or not at all, and replaces nothing but an earlier run.
#pragma once

#include <filesystem>
#include <functional>

namespace shoal {

/// Absolute, and without a slash at its end.
std::filesystem::path resolved_folder(const std::filesystem::path& folder);

/// Throws InputError unless a run can be written to `folder`. Call it before long work.
void check_destination(const std::filesystem::path& folder);

/// `fill` writes the files into the empty folder that it is given, which then takes the place of `folder`.
/// Files that the user added to an earlier run are kept.
void write_run_folder(const std::filesystem::path& folder,
                      const std::function<void(const std::filesystem::path&)>& fill);

}  // namespace shoal
