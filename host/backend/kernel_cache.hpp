// The kernel headers that are built into the program, and the user's cache of compiled kernels.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>

namespace shoal {

struct KernelHeader {
  const char* path;
  const char* text;
};

/// Everything under kernels/.
std::span<const KernelHeader> kernel_headers();

/// Writes the headers under `folder`, for a compiler that reads files.
void write_kernel_headers(const std::filesystem::path& folder);

struct CachedKernel {
  std::filesystem::path path;  ///< Holds `image`, and then a checksum.
  std::string image;
  bool was_compiled = false;
};

/// `identity` is everything but the headers that decides the result: source, compiler, flags and target.
/// `compile` is given an empty folder to work in. An entry appears whole, and a damaged one is replaced.
CachedKernel cached_kernel(const std::string& identity,
                           const std::function<std::string(const std::filesystem::path&)>& compile);

}  // namespace shoal
