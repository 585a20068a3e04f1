// draws.nc: the draws as NetCDF-4, in ArviZ's schema.
#pragma once

#include <filesystem>
#include <mutex>

#include "host/data/schedule.hpp"
#include "host/inference/draws.hpp"

namespace shoal {

/// NetCDF and HDF5 serve one thread at a time.
inline std::mutex netcdf_mutex;

struct Observed {
  const Model* model = nullptr;
  const Schedule* schedule = nullptr;
  const Matrix* log_likelihood = nullptr;  ///< Written only if it covers every draw.
};

/// Variables whose `elements` are of one array are saved as that array.
void write_draws_file(const std::filesystem::path& path, const Draws& draws,
                      const std::vector<Element>& elements, const Observed& observed = {});

/// Calls `visit` with each variable or array of the posterior.
void read_draws_file(const std::filesystem::path& path, const std::function<void(DrawArray&&)>& visit);

/// A column for each of the named variables, which is NaN if the file lacks it.
Matrix read_draws_file(const std::filesystem::path& path, const std::vector<std::string>& names);

}  // namespace shoal
