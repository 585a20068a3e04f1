// One device that many fits use at once, each from a thread of its own. A fit alone is too small to fill a
// GPU, so their launches are held back until every fit waits for a result, and then those of one kernel go as
// one.
#pragma once

#include <condition_variable>
#include <deque>

#include "host/backend/backend.hpp"

namespace shoal {

class SharedDevice {
 public:
  explicit SharedDevice(Backend& device) : device_(device) {}

  /// A backend for one thread. The others wait for it until it is destroyed.
  std::unique_ptr<Backend> join();

 private:
  class Member;
  class SharedModule;
  using Queue = std::deque<Launch>;

  /// With the lock held.
  void launch_if_all_wait();
  void launch_together(const std::vector<Queue*>& alike);

  Backend& device_;
  std::mutex mutex_;  ///< Guards the device too.
  std::condition_variable launched_;
  std::size_t members_ = 0;
  std::vector<Queue*> waiting_;
  std::exception_ptr failure_;
  Buffer<kernel::Word> list_;
  std::map<std::pair<const Module*, std::string>, const void*> kernels_;
};

}  // namespace shoal
