// A stand-in for the few CUDA runtime calls that the backend makes, so that the real backend can be tested
// without a card. Device memory starts as NaN and is unreadable outside copies and kernels, and threads run
// one at a time, in shuffled order, over the whole rounded-up grid.
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <filesystem>
#include <map>
#include <numeric>
#include <random>
#include <string>

#include "host/support/files.hpp"

namespace {

constexpr std::size_t page = 4096;
constexpr std::size_t capacity = std::size_t{512} << 20U;

/// It ends at a page that is never readable, so an overrun faults.
struct Allocation {
  char* mapping;
  std::size_t mapped;
  std::size_t size;
};

std::map<const char*, Allocation, std::greater<>> allocations;

std::size_t memory_in_use() {
  return std::accumulate(allocations.begin(), allocations.end(), std::size_t{0},
                         [](std::size_t sum, const auto& entry) { return sum + entry.second.size; });
}

bool is_on_device(const void* address, std::size_t size) {
  const auto* first = static_cast<const char*>(address);
  const auto found = allocations.lower_bound(first);
  return found != allocations.end() && first + size <= found->first + found->second.size;
}

struct DeviceAccess {
  DeviceAccess() { protect(PROT_READ | PROT_WRITE); }
  ~DeviceAccess() { protect(PROT_NONE); }

  static void protect(int access) {
    for (const auto& [address, allocation] : allocations)
      mprotect(allocation.mapping, allocation.mapped, access);
  }
};

/// Tests choose a fault of the driver with SHOAL_STAND_IN_FAULT.
bool has_fault(std::string_view name) {
  const char* fault = std::getenv("SHOAL_STAND_IN_FAULT");
  return fault != nullptr && fault == name;
}

}  // namespace

struct CUkern_st {  // NOLINT(readability-identifier-naming)
  void (*run)(const void* arguments, unsigned block, unsigned block_size, unsigned thread);
};

struct CUlib_st {  // NOLINT(readability-identifier-naming)
  shoal::ScratchFolder folder{std::filesystem::temp_directory_path() / "shoal-stand-in-"};
  void* handle = nullptr;
  std::deque<CUkern_st> kernels;
};

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  if (has_fault("no driver") || has_fault("old driver")) return cudaErrorInsufficientDriver;
  if (has_fault("no card")) return cudaErrorNoDevice;
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = has_fault("no driver") ? 0 : 11040;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* card, int /*device*/) {
  *card = {.name = "a stand-in for tests, not a GPU", .totalGlobalMem = capacity, .major = 9};
  card->multiProcessorCount = 2;
  card->maxThreadsPerMultiProcessor = 2048;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; }
cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t /*error*/) { return "the stand-in refused the call"; }

cudaError_t cudaMemGetInfo(std::size_t* available, std::size_t* total) {
  *total = capacity;
  *available = capacity - memory_in_use();
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** address, std::size_t size) {
  if (size > capacity - memory_in_use()) return cudaErrorMemoryAllocation;
  const std::size_t mapped = (size + page - 1) / page * page;
  auto* mapping = static_cast<char*>(
      mmap(nullptr, mapped + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::memset(mapping, 0xff, mapped);
  mprotect(mapping, mapped + page, PROT_NONE);
  *address = mapping + mapped - size;
  allocations[mapping + mapped - size] = {mapping, mapped, size};
  return cudaSuccess;
}

cudaError_t cudaFree(void* address) {
  const auto entry = allocations.extract(static_cast<char*>(address));
  if (entry.empty()) std::abort();  // the backend cannot report a failure to free
  munmap(entry.mapped().mapping, entry.mapped().mapped + page);
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t size, cudaMemcpyKind kind) {
  if (is_on_device(to, size) != (kind == cudaMemcpyHostToDevice) ||
      is_on_device(from, size) != (kind == cudaMemcpyDeviceToHost))
    return cudaErrorInvalidMemcpyDirection;
  const DeviceAccess access;
  std::memcpy(to, from, size);
  return cudaSuccess;
}

/// The image is what the stand-in for NVRTC makes: a length, then a shared object.
cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* image, cudaJitOption*, void**, unsigned,
                                cudaLibraryOption*, void**, unsigned) {
  std::size_t size = 0;
  std::memcpy(&size, image, sizeof size);
  *library = new CUlib_st;
  const std::filesystem::path path = (*library)->folder.path() / "kernels.so";
  shoal::write_file(path, {static_cast<const char*>(image) + sizeof size, size});
  (*library)->handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  return (*library)->handle != nullptr ? cudaSuccess : cudaErrorInvalidKernelImage;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  dlclose(library->handle);
  delete library;
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  void* entry = dlsym(library->handle, (std::string("thread_of_") + name).c_str());
  if (entry == nullptr) return cudaErrorSymbolNotFound;
  *kernel = &library->kernels.emplace_back(CUkern_st{reinterpret_cast<decltype(CUkern_st::run)>(entry)});
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*kernel*/) {
  *attributes = {.localSizeBytes = has_fault("large frames") ? capacity / 1024 : 0};
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, std::size_t shared,
                             cudaStream_t /*stream*/) {
  if (grid.x == 0 || grid.x >= 1U << 31U || block.x == 0 || block.x > 1024 ||
      grid.y * grid.z * block.y * block.z != 1 || shared != 0)
    return cudaErrorInvalidConfiguration;
  static std::minstd_rand random;
  std::vector<unsigned> threads(grid.x * block.x);
  std::iota(threads.begin(), threads.end(), 0);
  std::ranges::shuffle(threads, random);
  const DeviceAccess access;
  for (const unsigned thread : threads)
    static_cast<const CUkern_st*>(kernel)->run(arguments[0], thread / block.x, block.x, thread % block.x);
  return cudaSuccess;
}

// The linker sends the backend's calls of Thrust here.
void __real_shoal_thrust_sums(const double* values, long long stride, long long count, double* sums,
                              long long rows);
void __real_shoal_thrust_sort_runs(double* values, int* runs, long long count, long long length);
void __real_shoal_thrust_sort(double* keys, int* order, long long count);

void __wrap_shoal_thrust_sums(const double* values, long long stride, long long count, double* sums,
                              long long rows) {
  if (!is_on_device(values, rows * stride * sizeof(double)) || !is_on_device(sums, rows * sizeof(double)))
    std::abort();
  const DeviceAccess access;
  __real_shoal_thrust_sums(values, stride, count, sums, rows);
}

void __wrap_shoal_thrust_sort_runs(double* values, int* runs, long long count, long long length) {
  if (!is_on_device(values, count * sizeof(double)) || !is_on_device(runs, count * sizeof(int))) std::abort();
  const DeviceAccess access;
  __real_shoal_thrust_sort_runs(values, runs, count, length);
}

void __wrap_shoal_thrust_sort(double* keys, int* order, long long count) {
  if (!is_on_device(keys, count * sizeof(double)) || !is_on_device(order, count * sizeof(int))) std::abort();
  const DeviceAccess access;
  __real_shoal_thrust_sort(keys, order, count);
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
