#include "progress_bar.hpp"

#include <chrono>
#include <iostream>
#include <mutex>

#include <fmt/format.h>
#include <unistd.h>

namespace stipule::cli {
namespace {

constexpr auto kDelayBeforeDrawing = std::chrono::milliseconds(300);
constexpr int kBarWidth = 30;

}  // namespace

struct ProgressBar::State {
  std::string label;
  std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
  std::mutex mutex;
  bool drawn = false;
  bool finished = false;
};

ProgressBar::ProgressBar(std::string label) : state_(std::make_shared<State>()) { state_->label = std::move(label); }

std::function<void(double)> ProgressBar::callback() const {
  if (isatty(STDERR_FILENO) == 0) return {};
  return [state = state_](double fraction) {
    const std::scoped_lock lock(state->mutex);
    if (state->finished || std::chrono::steady_clock::now() - state->started < kDelayBeforeDrawing) return;
    state->drawn = true;
    const std::string filled(static_cast<std::size_t>(fraction * kBarWidth), '#');
    std::cerr << fmt::format("\r{} [{:<{}}] {:3.0f}%", state->label, filled, kBarWidth, 100 * fraction);
  };
}

void ProgressBar::finish() {
  const std::scoped_lock lock(state_->mutex);
  if (state_->drawn && !state_->finished) std::cerr << "\r\x1b[K";
  state_->finished = true;
}

}  // namespace stipule::cli
