#include "host/backend/shared_device.hpp"

#include <algorithm>
#include <utility>

namespace shoal {

/// Every member gets the same handle for a kernel.
class SharedDevice::SharedModule final : public Module {
 public:
  SharedModule(SharedDevice& shared, std::shared_ptr<Module> module)
      : shared_(shared), module_(std::move(module)) {
    was_compiled = module_->was_compiled;
  }

  const void* kernel(const char* name) const override {
    const std::scoped_lock lock(shared_.mutex_);
    const void*& handle = shared_.kernels_[{module_.get(), name}];
    if (handle == nullptr) handle = module_->kernel(name);
    return handle;
  }

 private:
  SharedDevice& shared_;
  std::shared_ptr<Module> module_;
};

class SharedDevice::Member final : public Backend {
 public:
  explicit Member(SharedDevice& shared) : shared_(shared), device_(shared.device_) {
    const std::scoped_lock lock(shared_.mutex_);
    ++shared_.members_;
  }
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  ~Member() override {
    const std::scoped_lock lock(shared_.mutex_);
    retired_.clear();
    --shared_.members_;
    shared_.launch_if_all_wait();
  }

  std::string name() const override { return device_.name(); }
  std::string description() const override { return device_.description(); }
  Index width() const override { return device_.width(); }

  void run(std::span<const Launch> launches) override {
    queue_.insert(queue_.end(), launches.begin(), launches.end());
  }
  std::vector<double> row_sums(const kernel::Rows& rows, Index count) override {
    const auto turn = after_launches();
    return device_.row_sums(rows, count);
  }
  std::vector<int> sort_order(std::span<const double> values, Index length) override {
    const auto turn = after_launches();
    return device_.sort_order(values, length);
  }
  void sort_runs(kernel::Span<double> values, Index length) override {
    const auto turn = after_launches();
    device_.sort_runs(values, length);
  }

 private:
  /// Gives the device to this member, once its launches have been made.
  std::unique_lock<std::mutex> after_launches() {
    std::unique_lock lock(shared_.mutex_);
    if (!queue_.empty()) {
      shared_.waiting_.push_back(&queue_);
      shared_.launch_if_all_wait();
      shared_.launched_.wait(lock, [&] { return queue_.empty(); });
    }
    if (shared_.failure_) std::rethrow_exception(shared_.failure_);
    retired_.clear();
    return lock;
  }

  std::unique_ptr<Module> compile(const std::string& source) override {
    return std::make_unique<SharedModule>(shared_,
                                          device_.load("#include \"kernels/shared_entry.hpp\"\n" + source));
  }
  std::shared_ptr<void> allocate_bytes(std::size_t bytes) override {
    const std::scoped_lock lock(shared_.mutex_);
    const std::shared_ptr<void> memory = device_.allocate_bytes(bytes);
    return {memory.get(), [this, kept = memory](void*) mutable { retired_.push_back(std::move(kept)); }};
  }
  void copy_to_device(void* to, const void* from, std::size_t bytes) override {
    const auto turn = after_launches();
    device_.copy_to_device(to, from, bytes);
  }
  void copy_to_host(void* to, const void* from, std::size_t bytes) override {
    const auto turn = after_launches();
    device_.copy_to_host(to, from, bytes);
  }

  SharedDevice& shared_;
  Backend& device_;
  Queue queue_;
  std::vector<std::shared_ptr<void>> retired_;  ///< Memory that the queued launches may still use.
};

std::unique_ptr<Backend> SharedDevice::join() { return std::make_unique<Member>(*this); }

/// The kernel that most fits want next goes first, which brings fits at different stages of one cycle into
/// step.
void SharedDevice::launch_if_all_wait() {
  if (waiting_.size() < members_) return;
  try {
    while (!waiting_.empty()) {
      std::map<const void*, std::vector<Queue*>> by_kernel;
      for (Queue* queue : waiting_) by_kernel[queue->front().kernel].push_back(queue);
      launch_together(std::ranges::max_element(by_kernel, {}, [](const auto& entry) {
                        return entry.second.size();
                      })->second);
      std::erase_if(waiting_, [](const Queue* queue) { return queue->empty(); });
    }
  } catch (...) {
    failure_ = std::current_exception();
    for (Queue* queue : std::exchange(waiting_, {})) queue->clear();
  }
  launched_.notify_all();
}

void SharedDevice::launch_together(const std::vector<Queue*>& alike) {
  const void* entry = alike[0]->front().kernel;
  kernel::SharedArguments shared;
  std::vector<kernel::Word> list;
  for (Queue* queue : alike) {
    const Launch& own = queue->front();
    list.insert(list.end(), own.arguments.begin(), own.arguments.end());
    shared.grid.chains = std::max(shared.grid.chains, own.grid.chains);
    shared.segments = std::max(shared.segments, own.grid.segments);
    queue->pop_front();
  }
  shared.grid.segments = shared.segments * std::ssize(alike);
  if (list_.span.size() < std::ssize(list)) list_ = device_.allocate<kernel::Word>(std::ssize(list));
  shared.list = list_.span.subspan(0, std::ssize(list));
  device_.upload<kernel::Word>(shared.list, list);
  device_.run(std::vector{Launch(entry, shared)});
}

}  // namespace shoal
