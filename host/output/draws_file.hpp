// draws.nc: the draws as NetCDF-4, in ArviZ's schema.
#pragma once

#include <filesystem>

#include "host/data/schedule.hpp"
#include "host/inference/draws.hpp"

namespace shoal {

/// The log_likelihood group is written only if `log_likelihood` covers every draw.
void write_draws_file(const std::filesystem::path& path, const Model& model, const Schedule& schedule,
                      const Draws& draws, const Matrix& log_likelihood);

/// A column for each of the named variables.
Matrix read_draws_file(const std::filesystem::path& path, const std::vector<std::string>& names);

}  // namespace shoal
