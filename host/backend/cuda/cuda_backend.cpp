// The CUDA backend: a thread a work item, on the default stream, through the runtime API.
#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include "host/backend/cuda/nvrtc_compiler.hpp"
#include "host/backend/cuda/plugin.hpp"
#include "host/backend/cuda/primitives.hpp"
#include "host/backend/kernel_cache.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

constexpr double mebibyte = 1 << 20;

void check(cudaError_t result, std::string_view doing) {
  if (result != cudaSuccess)
    throw Error(fmt::format("CUDA failed {}: {}", doing, cudaGetErrorString(result)));
}

double free_memory() {
  std::size_t available = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&available, &total), "to report its memory");
  return static_cast<double>(available);
}

class CudaModule final : public Module {
 public:
  CudaModule(CachedKernel cached, double resident_threads)
      : image_(std::move(cached.image)), resident_threads_(resident_threads) {
    was_compiled = cached.was_compiled;
    check(cudaLibraryLoadData(&library_, image_.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
          "to load the kernels");
  }
  CudaModule(const CudaModule&) = delete;
  CudaModule& operator=(const CudaModule&) = delete;
  ~CudaModule() override {
    cudaDeviceSynchronize();
    cudaLibraryUnload(library_);
  }

  const void* kernel(const char* name) const override {
    cudaKernel_t entry = nullptr;
    check(cudaLibraryGetKernel(&entry, library_, name), fmt::format("to find the kernel {}", name));
    // The driver reserves a stack frame for every thread that the card can hold, however few are launched.
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, static_cast<const void*>(entry)), "to describe a kernel");
    const double frames = static_cast<double>(attributes.localSizeBytes) * resident_threads_;
    if (frames > free_memory())
      throw Error(
          fmt::format("this model needs {:.0f} MiB of GPU memory for its threads, and {:.0f} MiB are free; "
                      "use --device cpu",
                      frames / mebibyte, free_memory() / mebibyte));
    return entry;
  }

 private:
  std::string image_;  ///< The driver may load from it lazily.
  double resident_threads_;
  cudaLibrary_t library_ = nullptr;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int ordinal) : ordinal_(ordinal) {
    check(cudaGetDeviceProperties(&card_, ordinal), "to describe the GPU");
    select();
  }

  std::string name() const override { return fmt::format("cuda:{}", ordinal_); }
  std::string description() const override {
    return fmt::format("{}, sm_{}, {:.0f} MiB", card_.name, architecture(),
                       static_cast<double>(card_.totalGlobalMem) / mebibyte);
  }
  Index width() const override { return 1; }

  std::unique_ptr<Module> compile(const std::string& source) override {
    select();
    CachedKernel cached = cached_kernel(cubin_identity(architecture()) + source, [&](const auto&) {
      return compile_cubin(source, architecture()).image;
    });
    return std::make_unique<CudaModule>(std::move(cached),
                                        card_.multiProcessorCount * card_.maxThreadsPerMultiProcessor);
  }

  void run(std::span<const Launch> launches) override {
    select();
    for (const Launch& launch : launches) {
      const Index threads = launch.grid.chains * launch.grid.segments;
      // Single warps spread a small launch over more multiprocessors.
      const unsigned block = threads < Index{128} * card_.multiProcessorCount ? 32 : 64;
      void* arguments = const_cast<kernel::Word*>(launch.arguments.data());
      check(cudaLaunchKernel(launch.kernel, dim3(static_cast<unsigned>((threads + block - 1) / block)),
                             dim3(block), &arguments, 0, nullptr),
            "to launch a kernel");
    }
  }

  std::vector<double> row_sums(const kernel::Rows& rows, Index count) override {
    std::vector<double> sums(rows.values.size() / rows.stride);
    const Buffer<double> on_device = allocate<double>(std::ssize(sums));
    shoal_thrust_sums(address(rows.values), rows.stride, count, address(on_device.span), std::ssize(sums));
    download<double>(sums, on_device.span);
    return sums;
  }

  std::vector<int> sort_order(std::span<const double> values, Index length) override {
    const Buffer<double> keys = allocate<double>(length);
    const Buffer<int> places = allocate<int>(length);
    std::vector<int> order(values.size());
    for (Index first = 0; first < std::ssize(values); first += length) {
      upload(keys.span, values.subspan(first, length));
      shoal_thrust_sort(address(keys.span), address(places.span), length);
      download(std::span(order).subspan(first, length), places.span);
    }
    return order;
  }

  void sort_runs(kernel::Span<double> values, Index length) override {
    const Buffer<int> runs = allocate<int>(values.size());
    shoal_thrust_sort_runs(address(values), address(runs.span), values.size(), length);
  }

 private:
  /// The current device belongs to the calling thread.
  void select() const { check(cudaSetDevice(ordinal_), "to open the GPU"); }
  int architecture() const { return 10 * card_.major + card_.minor; }

  std::shared_ptr<void> allocate_bytes(std::size_t bytes) override {
    select();
    void* memory = nullptr;
    const cudaError_t result = cudaMalloc(&memory, bytes);
    if (result == cudaErrorMemoryAllocation) {
      cudaGetLastError();  // or Thrust would report it again
      throw Error(
          fmt::format("the GPU is out of memory: {:.0f} MiB more are needed and {:.0f} MiB are free; use "
                      "fewer --chains or --device cpu",
                      static_cast<double>(bytes) / mebibyte, free_memory() / mebibyte));
    }
    check(result, "to allocate memory");
    return {memory, cudaFree};
  }

  void copy_to_device(void* to, const void* from, std::size_t bytes) override {
    select();
    check(cudaMemcpy(to, from, bytes, cudaMemcpyHostToDevice), "in a kernel, or in copying to the GPU");
  }

  void copy_to_host(void* to, const void* from, std::size_t bytes) override {
    select();
    check(cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost), "in a kernel, or in copying from the GPU");
  }

  int ordinal_;
  cudaDeviceProp card_{};
};

}  // namespace
}  // namespace shoal

int shoal_cuda_device_count() {
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (result == cudaErrorInsufficientDriver) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver == 0) throw shoal::Error("no NVIDIA driver is installed");
    throw shoal::Error(
        fmt::format("the NVIDIA driver supports CUDA {}.{}, and this build needs {}; update the driver",
                    driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000));
  }
  if (result == cudaErrorNoDevice || (result == cudaSuccess && count == 0))
    throw shoal::Error("the NVIDIA driver finds no GPU");
  shoal::check(result, "to list the GPUs");
  return count;
}

shoal::Backend* shoal_cuda_open(int ordinal) {
  const int count = shoal_cuda_device_count();
  if (ordinal >= count)
    throw shoal::Error(fmt::format("there is no GPU {}; they are numbered from 0 to {}", ordinal, count - 1));
  return new shoal::CudaBackend(ordinal);
}
