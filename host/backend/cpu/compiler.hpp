// Runs the system's C++ compiler on kernel source.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace shoal {

/// SHOAL_CXX if it is set, or else the first of c++, g++ and clang++ on the PATH.
std::filesystem::path find_compiler();

/// The bytes of a shared object, built in `folder`. `flags` may name libraries to link.
std::string compile_shared_object(const std::string& source, const std::vector<std::string>& flags,
                                  const std::filesystem::path& folder);

}  // namespace shoal
