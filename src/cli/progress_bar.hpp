// The progress bar of a long command.
#pragma once

#include <functional>
#include <memory>
#include <string>

namespace stipule::cli {

// A bar on standard error, drawn only on a terminal and only once the work has taken a while.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { finish(); }

  // Returns a function that draws the bar, or an empty one if there is no terminal. Any thread may call that function,
  // even after this object is destroyed.
  [[nodiscard]] std::function<void(double)> callback() const;
  // Erases the bar, which is then never drawn again.
  void finish();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace stipule::cli
