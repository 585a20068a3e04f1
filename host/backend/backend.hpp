// What inference needs of a device: memory, compiled kernels, launches, sums and sorts.
#pragma once

#include <cstddef>
#include <cstring>
#include <future>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "host/backend/team.hpp"
#include "kernels/arguments.hpp"

namespace shoal {

using kernel::Index;

/// Compiled kernels. A kernel's handle lasts as long as its module.
class Module {
 public:
  virtual ~Module() = default;
  virtual const void* kernel(const char* name) const = 0;

  bool was_compiled = false;  ///< Rather than found in the cache.
};

/// A kernel with a copy of its argument struct, whose first field is the grid.
struct Launch {
  template <class Arguments>
  Launch(const void* entry, const Arguments& values)
      : kernel(entry), grid(values.grid), arguments(sizeof values / 8) {
    static_assert(sizeof values % 8 == 0 && std::is_trivially_copyable_v<Arguments>);
    std::memcpy(arguments.data(), &values, sizeof values);
  }

  const void* kernel;
  kernel::Grid grid;
  std::vector<kernel::Word> arguments;
};

/// Owns device memory. It must not outlive its backend.
template <class T>
struct Buffer {
  kernel::Span<T> span;
  std::shared_ptr<void> owner;
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// "cpu" or "cuda:N".
  virtual std::string name() const = 0;
  virtual std::string description() const = 0;
  /// Chains in a work item.
  virtual Index width() const = 0;

  /// Compiles `source`, unless it is loaded or cached. Several threads may call this at once.
  std::shared_ptr<Module> load(const std::string& source) {
    std::unique_lock lock(loading_);
    const auto module =
        modules_
            .try_emplace(source, std::async(std::launch::deferred,
                                            [this, source] { return std::shared_ptr(compile(source)); }))
            .first->second;
    lock.unlock();
    return module.get();
  }

  /// Runs the launches in order. Between launches on the same grid of one segment, a chain may count only
  /// on its own earlier results.
  virtual void run(std::span<const Launch> launches) = 0;

  /// The same, for only this rank's share of the chains.
  void run_share(std::vector<Launch> launches) {
    for (Launch& launch : launches) {
      launch.grid = share_of(launch.grid);
      std::memcpy(launch.arguments.data(), &launch.grid, sizeof launch.grid);
    }
    run(launches);
  }

  kernel::Grid share_of(kernel::Grid grid) const {
    return team == nullptr ? grid : kernel::Grid{grid.chains, grid.segments, team->rank, team->size};
  }

  Team* team = nullptr;  ///< If several ranks share the chains.

  /// The sum of the first `count` values of each row, the same on every run.
  virtual std::vector<double> row_sums(const kernel::Rows& rows, Index count) = 0;

  /// For each run of `length` values, an order that sorts it. No value is NaN.
  virtual std::vector<int> sort_order(std::span<const double> values, Index length) = 0;

  /// Sorts each run of `length` values where it lies. No value is NaN.
  virtual void sort_runs(kernel::Span<double> values, Index length) = 0;

  /// Memory that holds nothing in particular.
  template <class T>
  Buffer<T> allocate(Index count) {
    std::shared_ptr<void> memory = count > 0 ? allocate_bytes(count * sizeof(T)) : nullptr;
    return {{static_cast<T*>(memory.get()), count}, memory};
  }

  template <class T>
  Buffer<T> copy_of(const std::vector<T>& values) {
    Buffer<T> buffer = allocate<T>(std::ssize(values));
    upload<T>(buffer.span, values);
    return buffer;
  }

  template <class T>
  void upload(kernel::Span<T> to, std::span<const T> from) {
    if (to.size() != std::ssize(from)) throw std::length_error("an upload must fill its span");
    if (!from.empty()) copy_to_device(to.data_, from.data(), from.size_bytes());
  }

  template <class T>
  void download(std::span<T> to, kernel::Span<T> from) {
    if (from.size() != std::ssize(to)) throw std::length_error("a download must fill its span");
    if (!to.empty()) copy_to_host(to.data(), from.data_, to.size_bytes());
  }

 protected:
  template <class T>
  static T* address(kernel::Span<T> span) {
    return span.data_;
  }

 private:
  friend class SharedDevice;

  virtual std::unique_ptr<Module> compile(const std::string& source) = 0;
  virtual std::shared_ptr<void> allocate_bytes(std::size_t bytes) = 0;
  virtual void copy_to_device(void* to, const void* from, std::size_t bytes) = 0;
  virtual void copy_to_host(void* to, const void* from, std::size_t bytes) = 0;

  std::mutex loading_;
  std::map<std::string, std::shared_future<std::shared_ptr<Module>>> modules_;
};

}  // namespace shoal
