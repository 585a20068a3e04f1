// A one-line progress bar on standard error, shown only on a terminal.
#pragma once

#include <chrono>
#include <string>

namespace shoal::app {

class ProgressBar {
 public:
  explicit ProgressBar(bool quiet);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  /// Wipes the line.
  ~ProgressBar();

  void show(const std::string& stage, double share);

 private:
  bool visible_;
  std::string stage_;
  std::chrono::steady_clock::time_point drawn_;
};

}  // namespace shoal::app
