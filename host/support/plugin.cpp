#include "host/support/plugin.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "shoal/error.hpp"

namespace shoal {

void* plugin_function(const std::string& plugin, const char* name, const std::string& needs) {
  const std::string file = fmt::format("libshoal_{}.so", plugin);
  // Open MPI's own plug-ins need its symbols to be global.
  void* library = dlopen(file.c_str(), RTLD_NOW | (plugin == "mpi" ? RTLD_GLOBAL : RTLD_LOCAL));
  if (library != nullptr) return dlsym(library, name);
  const std::string cause = dlerror();
  throw Error(
      cause.starts_with(file)
          ? fmt::format("this Shoal was built without {0}; install that and build again", needs)
          : fmt::format("{} cannot be loaded ({}); install that, or add its libraries to LD_LIBRARY_PATH",
                        needs, cause));
}

}  // namespace shoal
