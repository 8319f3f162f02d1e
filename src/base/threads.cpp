#include "base/threads.hpp"

#include <future>
#include <thread>
#include <vector>

namespace stipule::base {

void run_on_threads(int count, const std::function<void()>& work) {
  if (count <= 0) count = static_cast<int>(std::thread::hardware_concurrency());
  std::vector<std::future<void>> workers;
  for (int i = 1; i < count; ++i) workers.push_back(std::async(std::launch::async, std::cref(work)));
  work();
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace stipule::base
