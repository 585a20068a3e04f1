#include "host/backend/team.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <memory>

#include "shoal/error.hpp"

namespace shoal {
namespace {

std::unique_ptr<Team>& current_team() {
  static std::unique_ptr<Team> current = std::make_unique<Team>();
  return current;
}

}  // namespace

Team& team() { return *current_team(); }

void join_team() {
  const char* size = std::getenv("OMPI_COMM_WORLD_SIZE");
  if (size == nullptr || std::string_view(size) == "1") return;
  // Open MPI's own plug-ins need its symbols to be global.
  void* library = dlopen("libshoal_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr)
    throw Error(
        fmt::format("this Shoal cannot run under mpirun ({}); install Open MPI and build again", dlerror()));
  current_team().reset(reinterpret_cast<decltype(shoal_mpi_join)*>(dlsym(library, "shoal_mpi_join"))());
}

}  // namespace shoal
