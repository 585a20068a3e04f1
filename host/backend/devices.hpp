// Finds the devices, and picks one for a job.
#pragma once

#include "host/backend/backend.hpp"

namespace shoal {

/// Throws Error, with the reason, if no GPU can be used.
int gpu_count();
std::unique_ptr<Backend> open_gpu(int ordinal);

/// The size of a job, as far as the choice of device goes.
struct Job {
  double items = 1;       ///< Work items that can run at once.
  double operations = 0;  ///< Arithmetic operations in all, roughly.
};

bool suits_gpu(const Job& job, int cpu_lanes);

struct ChosenDevice {
  std::unique_ptr<Backend> backend;
  std::string reason;  ///< Why, if the choice was Shoal's.
};

/// `device` is auto, cpu, cuda or cuda:N.
ChosenDevice choose_device(const std::string& device, int threads, const Job& job);

}  // namespace shoal
