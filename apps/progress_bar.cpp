#include "apps/progress_bar.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

namespace shoal::app {

ProgressBar::ProgressBar(bool quiet) : visible_(!quiet && isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (visible_) std::fputs("\r\033[K", stderr);
}

void ProgressBar::show(const std::string& stage, double share) {
  constexpr int length = 30;
  const auto now = std::chrono::steady_clock::now();
  if (!visible_ || (stage == stage_ && now - drawn_ < std::chrono::milliseconds(100))) return;
  stage_ = stage;
  drawn_ = now;
  const auto filled = static_cast<std::size_t>(std::clamp(share, 0.0, 1.0) * length);
  fmt::print(stderr, "\r{:<10} [{:<{}}]\033[K", stage, std::string(filled, '='), length);
}

}  // namespace shoal::app
