// draws.nc: the draws as NetCDF-4, in ArviZ's schema.
#pragma once

#include <filesystem>

#include "host/inference/pointwise.hpp"

namespace shoal {

/// The log_likelihood group is written only if `pointwise` covers every draw.
void write_draws_file(const std::filesystem::path& path, const Target& target, const Posterior& posterior,
                      const Pointwise& pointwise);

}  // namespace shoal
