// The CPU backend: a chain a vector lane, and blocks of lanes over threads.
#pragma once

#include "host/backend/backend.hpp"

namespace shoal {

struct CpuOptions {
  int threads = 0;  ///< 0 for every core that the process may use.
  int width = 0;    ///< 1, 2, 4 or 8 lanes; 0 for the widest that the processor has.
};

int widest_cpu_lanes();
int cpu_cores();
std::unique_ptr<Backend> make_cpu_backend(const CpuOptions& options = {});

}  // namespace shoal
