#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

namespace stipule::cli {

// A bar on standard error, drawn only on a terminal and only once the work has taken a while.
class Progress {
 public:
  explicit Progress(std::string label);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { finish(); }

  // Empty when there is no terminal. It may be called from any thread, and after this object has gone.
  [[nodiscard]] std::function<void(double)> callback() const;
  // Takes the bar off the screen for good.
  void finish();

 private:
  struct Bar;
  std::shared_ptr<Bar> bar_;
};

}  // namespace stipule::cli
