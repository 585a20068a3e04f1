#include "host/backend/cpu/cpu_backend.hpp"

#include <boost/sort/pdqsort/pdqsort.hpp>
#include <dlfcn.h>
#include <fmt/format.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <sys/mman.h>

#include <algorithm>
#include <numeric>

#include "host/backend/cpu/compiler.hpp"
#include "host/backend/kernel_cache.hpp"
#include "host/support/text.hpp"
#include "shoal/error.hpp"

extern "C" double Sleef_exp_u10(double);  // NOLINT(readability-identifier-naming)

namespace shoal {
namespace {

using Entry = void (*)(const void* arguments, Index segment, Index chain, void* spare);
constexpr std::align_val_t cache_line{64};

/// Kernels are linked to the very SLEEF that this program loaded.
std::string sleef_library() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&Sleef_exp_u10), &info);
  return std::filesystem::absolute(info.dli_fname);
}

/// The target is spelled out, not -march=native, so that a cache shared between machines stays right.
std::vector<std::string> compiler_flags(const std::string& compiler, int width) {
  std::vector<std::string> flags{fmt::format("-DSHOAL_WIDTH={}", width),
                                 "-O2",
                                 "-ffp-contract=fast",
                                 "-fno-math-errno",
                                 "-fno-trapping-math",
                                 "-fno-exceptions",
                                 "-fno-stack-protector",
                                 "-nostdlib",
                                 sleef_library(),
                                 "-lm",
                                 "-lc"};
  // On wide vectors this pass of GCC's takes two thirds of the compile time, and gains nothing.
  if (compiler.find("g++") != std::string::npos && compiler.find("clang") == std::string::npos)
    flags.emplace_back("-fdisable-rtl-combine");
#ifdef __x86_64__
  if (width == 8)
    flags.insert(flags.end(), {"-mavx512f", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"});
  // Without a comparison of 64-bit integers, GCC 12 crashes on some masks.
  if (width == 2 && __builtin_cpu_supports("sse4.2")) flags.emplace_back("-msse4.2");
  if (width != 2 && widest_cpu_lanes() >= 4) flags.insert(flags.end(), {"-mavx2", "-mfma", "-mtune=skylake"});
#endif
  return flags;
}

/// The calling thread's. A page takes up memory only once a kernel has used it.
void* spare_memory() {
  const auto release = [](void* memory) { munmap(memory, kernel::spare_bytes); };
  thread_local const std::unique_ptr<void, decltype(release)> spare(
      mmap(nullptr, kernel::spare_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
           -1, 0));
  if (spare.get() == MAP_FAILED) throw std::bad_alloc();  // NOLINT(performance-no-int-to-ptr)
  return spare.get();
}

class CpuModule final : public Module {
 public:
  explicit CpuModule(const CachedKernel& cached)
      : library_(dlopen(cached.path.c_str(), RTLD_NOW | RTLD_LOCAL), dlclose) {
    if (!library_) throw Error(fmt::format("cannot load the compiled kernels: {}", dlerror()));
    was_compiled = cached.was_compiled;
  }

  const void* kernel(const char* name) const override {
    const void* entry = dlsym(library_.get(), name);
    if (entry == nullptr) throw Error(fmt::format("there is no kernel {}", name));
    return entry;
  }

 private:
  std::unique_ptr<void, int (*)(void*)> library_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(int threads, int width) : threads_(threads), width_(width), arena_(threads) {}

  std::string name() const override { return "cpu"; }
  std::string description() const override {
    return fmt::format("{} of {}", counted(threads_, "thread"), counted(width_, "lane"));
  }
  Index width() const override { return width_; }

  std::unique_ptr<Module> compile(const std::string& source) override {
    const std::filesystem::path compiler = canonical(find_compiler());
    const std::vector<std::string> flags = compiler_flags(compiler.filename(), width_);
    const std::string identity =
        fmt::format("{} {} {} {}\n{}", compiler.string(), file_size(compiler),
                    last_write_time(compiler).time_since_epoch().count(), fmt::join(flags, " "), source);
    return std::make_unique<CpuModule>(cached_kernel(
        identity, [&](const auto& folder) { return compile_shared_object(source, flags, folder); }));
  }

  /// Launches on one grid of one segment are fused: a block of chains goes through them all, while its
  /// numbers are in the cache and without waiting for other blocks.
  void run(std::span<const Launch> launches) override {
    while (!launches.empty()) {
      const kernel::Grid grid = launches[0].grid;
      const auto joins = [&](const Launch& next) {
        return grid.segments == 1 && next.grid.segments == 1 && next.grid.chains == grid.chains;
      };
      const auto fused =
          launches.first(std::find_if_not(launches.begin() + 1, launches.end(), joins) - launches.begin());
      const Index blocks = grid.chains / width_;
      in_parallel(blocks * grid.segments, [&](Index item) {
        void* const spare = spare_memory();
        for (const Launch& launch : fused)
          reinterpret_cast<Entry>(const_cast<void*>(launch.kernel))(launch.arguments.data(), item / blocks,
                                                                    item % blocks * width_, spare);
      });
      launches = launches.subspan(fused.size());
    }
  }

  std::vector<double> row_sums(const kernel::Rows& rows, Index count) override {
    std::vector<double> sums;
    for (Index first = 0; first < rows.values.size(); first += rows.stride)
      sums.push_back(
          std::accumulate(address(rows.values) + first, address(rows.values) + first + count, 0.0));
    return sums;
  }

  std::vector<int> sort_order(std::span<const double> values, Index length) override {
    std::vector<int> order(values.size());
    in_parallel(std::ssize(values) / length, [&](Index run) {
      std::vector<std::pair<double, int>> keyed(length);
      for (int k = 0; k < length; ++k) keyed[k] = {values[run * length + k], k};
      boost::sort::pdqsort_branchless(keyed.begin(), keyed.end(),
                                      [](const auto& a, const auto& b) { return a.first < b.first; });
      std::ranges::transform(keyed, order.begin() + run * length, &std::pair<double, int>::second);
    });
    return order;
  }

  void sort_runs(kernel::Span<double> values, Index length) override {
    in_parallel(values.size() / length, [&](Index run) {
      double* first = address(values) + run * length;
      boost::sort::pdqsort_branchless(first, first + length);
    });
  }

 private:
  template <class Body>
  void in_parallel(Index count, const Body& body) {
    arena_.execute([&] { tbb::parallel_for(Index{0}, count, body); });
  }

  std::shared_ptr<void> allocate_bytes(std::size_t bytes) override {
    return {operator new(bytes, cache_line), [](void* memory) { operator delete(memory, cache_line); }};
  }
  void copy_to_device(void* to, const void* from, std::size_t bytes) override {
    copy_to_host(to, from, bytes);
  }
  void copy_to_host(void* to, const void* from, std::size_t bytes) override {
    constexpr std::size_t piece = 1 << 19;
    const auto copy = [&](std::size_t k) {
      std::memcpy(static_cast<char*>(to) + k * piece, static_cast<const char*>(from) + k * piece,
                  std::min(piece, bytes - k * piece));
    };
    bytes <= piece ? copy(0) : in_parallel(static_cast<Index>((bytes - 1) / piece) + 1, copy);
  }

  int threads_;
  int width_;
  /// As much as a main thread has, which the compiler holds each kernel to.
  tbb::global_control stack_{tbb::global_control::thread_stack_size, std::size_t{8} << 20U};
  tbb::task_arena arena_;
};

}  // namespace

int widest_cpu_lanes() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) return 8;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return 4;
#endif
  return 2;
}

int cpu_cores() { return tbb::info::default_concurrency(); }

std::unique_ptr<Backend> make_cpu_backend(const CpuOptions& options) {
  if (options.width > widest_cpu_lanes())
    throw Error(fmt::format("this processor has no vectors of {} lanes", options.width));
  return std::make_unique<CpuBackend>(
      options.threads > 0 ? std::min(options.threads, cpu_cores()) : cpu_cores(),
      options.width > 0 ? options.width : widest_cpu_lanes());
}

}  // namespace shoal
