// The CSV files of a run's folder.
#pragma once

#include <filesystem>

#include "host/inference/draws.hpp"

namespace shoal {

/// Writes those of its tables that the run has.
void write_tables(const std::filesystem::path& folder, const Run& run);

/// Reads back the summary or estimates and, for an ensemble, the bands.
void read_tables(const std::filesystem::path& folder, Run& run);

void write_draws_csv(const std::filesystem::path& path, const Draws& draws);
void write_comparison(const std::filesystem::path& path, const std::vector<Comparison>& comparison);

}  // namespace shoal
