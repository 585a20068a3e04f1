// The libraries that are loaded only when they are wanted: CUDA, MPI and PEtab.
#pragma once

#include <string>

namespace shoal {

/// A function of libshoal_`plugin`.so, which is found by the run path and stays loaded. If that cannot be,
/// the Error says that `needs` were missing when Shoal was built, or are now.
void* plugin_function(const std::string& plugin, const char* name, const std::string& needs);

}  // namespace shoal
