#include "host/backend/devices.hpp"

#include <fmt/format.h>

#include "host/backend/cpu/cpu_backend.hpp"
#include "host/backend/cuda/plugin.hpp"
#include "host/support/plugin.hpp"
#include "host/support/text.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

template <class Function>
Function* cuda_function(const char* name) {
  return reinterpret_cast<Function*>(plugin_function("cuda", name, "the CUDA toolkit (12.8 or later)"));
}

}  // namespace

int gpu_count() { return cuda_function<decltype(shoal_cuda_device_count)>("shoal_cuda_device_count")(); }

std::unique_ptr<Backend> open_gpu(int ordinal) {
  return std::unique_ptr<Backend>(cuda_function<decltype(shoal_cuda_open)>("shoal_cuda_open")(ordinal));
}

/// A GPU takes about a second to start and each of its threads is slower than a CPU lane, so it wins only
/// a job that is both long and wide.
bool suits_gpu(const Job& job, int cpu_lanes) {
  constexpr double lane_operations_per_second = 2e9;
  constexpr double items_per_lane_to_break_even = 16;
  return job.operations > lane_operations_per_second * cpu_lanes &&
         job.items > items_per_lane_to_break_even * cpu_lanes;
}

ChosenDevice choose_device(const std::string& device, int threads, const Job& job) {
  if (device == "cpu") return {make_cpu_backend({threads})};
  if (device == "auto") {
    if (!suits_gpu(job, widest_cpu_lanes() * (threads > 0 ? threads : cpu_cores())))
      return {make_cpu_backend({threads}), "this job is too small for a GPU to be faster"};
    try {
      return {open_gpu(team().rank_on_machine % gpu_count()),
              "this job is large enough for a GPU to be faster"};
    } catch (const Error& error) {
      return {make_cpu_backend({threads}), fmt::format("no GPU: {}", error.what())};
    }
  }
  const double ordinal = device == "cuda"              ? 0
                         : device.starts_with("cuda:") ? parse_number(device.substr(5)).value_or(-1)
                                                       : -1;
  if (ordinal < 0 || ordinal > 1e6 || ordinal != static_cast<int>(ordinal))
    throw InputError(fmt::format("--device must be auto, cpu, cuda or cuda:N, not '{}'", device));
  try {
    return {open_gpu(device == "cuda" ? team().rank_on_machine % gpu_count() : static_cast<int>(ordinal))};
  } catch (const Error& error) {
    throw Error(fmt::format("cannot use --device {}: {}", device, error.what()));
  }
}

}  // namespace shoal
