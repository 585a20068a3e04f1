// The CSV files of a run's folder. Numbers keep every digit, and one that does not apply is an empty cell.
#pragma once

#include <filesystem>

#include "host/inference/pointwise.hpp"

namespace shoal {

void write_summary(const std::filesystem::path& path, const std::vector<VariableSummary>& summary);
std::vector<VariableSummary> read_summary(const std::filesystem::path& path);
void write_draws_csv(const std::filesystem::path& path, const Posterior& posterior);
void write_bands(const std::filesystem::path& path, const std::vector<Band>& bands, const Target& target);
void write_comparison(const std::filesystem::path& path, const std::vector<Comparison>& comparison);

}  // namespace shoal
