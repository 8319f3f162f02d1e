#include "progress_bar.hpp"

#include <iostream>
#include <mutex>

#include <fmt/format.h>
#include <unistd.h>

namespace stipule::cli {
namespace {

constexpr auto kPatience = std::chrono::milliseconds(300);
constexpr int kWidth = 30;

}  // namespace

struct Progress::Bar {
  std::string label;
  std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
  std::mutex mutex;
  bool drawn = false;
  bool finished = false;
};

Progress::Progress(std::string label) : bar_(std::make_shared<Bar>()) { bar_->label = std::move(label); }

std::function<void(double)> Progress::callback() const {
  if (isatty(STDERR_FILENO) == 0) return {};
  return [bar = bar_](double fraction) {
    const std::scoped_lock lock(bar->mutex);
    if (bar->finished || std::chrono::steady_clock::now() - bar->started < kPatience) return;
    bar->drawn = true;
    const std::string filled(static_cast<std::size_t>(fraction * kWidth), '#');
    std::cerr << fmt::format("\r{} [{:<{}}] {:3.0f}%", bar->label, filled, kWidth, 100 * fraction);
  };
}

void Progress::finish() {
  const std::scoped_lock lock(bar_->mutex);
  if (bar_->drawn && !bar_->finished) std::cerr << "\r\x1b[K";
  bar_->finished = true;
}

}  // namespace stipule::cli
