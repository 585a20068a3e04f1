#include "host/backend/team.hpp"

#include <cstdlib>
#include <memory>

#include "host/support/plugin.hpp"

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
  current_team().reset(
      reinterpret_cast<decltype(shoal_mpi_join)*>(plugin_function("mpi", "shoal_mpi_join", "Open MPI"))());
}

}  // namespace shoal
