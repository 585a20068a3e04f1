// The processes that share a job under mpirun. Each runs the same host code on the same numbers, and only the
// kernels' work is divided, so the result is that of one process.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/portable.hpp"

namespace shoal {

/// By itself, a team of one.
class Team {
 public:
  virtual ~Team() = default;

  /// Leaves every rank with the bitwise OR of all ranks' words.
  virtual void merge(std::span<kernel::Word> /*words*/) {}
  /// Gives every rank's message to the first, and nothing to the others.
  virtual std::vector<std::string> gather(const std::string& message) { return {message}; }
  /// A rank that ends without this ends the whole job.
  virtual void leave() {}

  int rank = 0;
  int size = 1;
  int rank_on_machine = 0;
};

Team& team();

/// If the program was started by mpirun, loads MPI and makes team() its ranks.
void join_team();

}  // namespace shoal

extern "C" __attribute__((visibility("default"))) shoal::Team* shoal_mpi_join();
