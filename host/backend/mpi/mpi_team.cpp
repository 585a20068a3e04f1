// A Team over MPI, in a library of its own, so that the plain command needs none.
#include <mpi.h>

#include <algorithm>

#include "host/backend/team.hpp"

namespace shoal {
namespace {

/// MPI counts in ints.
constexpr std::size_t largest_message = 1 << 27;

class MpiTeam final : public Team {
 public:
  MpiTeam() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &rank_on_machine);
    MPI_Comm_free(&machine);
  }

  void merge(std::span<kernel::Word> words) override {
    in_pieces(words.size(), [&](std::size_t first, int count) {
      MPI_Allreduce(MPI_IN_PLACE, &words[first], count, MPI_UNSIGNED_LONG_LONG, MPI_BOR, MPI_COMM_WORLD);
    });
  }

  std::vector<std::string> gather(const std::string& message) override {
    std::vector<kernel::Word> sizes(size);
    sizes[rank] = message.size();
    merge(sizes);
    if (rank != 0) {
      in_pieces(message.size(), [&](std::size_t first, int count) {
        MPI_Send(&message[first], count, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
      });
      return {};
    }
    std::vector<std::string> messages{message};
    for (int other = 1; other < size; ++other) {
      std::string& received = messages.emplace_back(sizes[other], '\0');
      in_pieces(received.size(), [&](std::size_t first, int count) {
        MPI_Recv(&received[first], count, MPI_BYTE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      });
    }
    return messages;
  }

  void leave() override {
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
  }

 private:
  template <class Visit>
  static void in_pieces(std::size_t length, const Visit& visit) {
    for (std::size_t first = 0; first < length; first += largest_message)
      visit(first, static_cast<int>(std::min(largest_message, length - first)));
  }
};

}  // namespace
}  // namespace shoal

shoal::Team* shoal_mpi_join() { return new shoal::MpiTeam(); }
