#include "support/faults.hpp"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <stdexcept>

#include <sys/wait.h>
#include <unistd.h>

#include "base/files.hpp"

namespace stipule::test {
namespace {

class ScopedHook {
 public:
  explicit ScopedHook(base::FaultHook hook) { base::set_fault_hook(std::move(hook)); }
  ScopedHook(const ScopedHook&) = delete;
  ScopedHook& operator=(const ScopedHook&) = delete;
  ~ScopedHook() { base::set_fault_hook(nullptr); }
};

[[noreturn]] void work_until_killed(int step, const std::function<void()>& work) {
  std::atomic<int> steps = 0;
  const ScopedHook hook([&](std::string_view, const Path&) { return steps++ == step ? std::raise(SIGKILL) : 0; });
  try {
    work();
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

Interruption kill_at(int step, const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) work_until_killed(step, work);
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) throw std::runtime_error("no child process could be run");
  const bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
  if (!killed && status != 0)
    throw std::runtime_error("the work failed by itself, with status " + std::to_string(status));
  return {.reached = killed};
}

Interruption fill_disk_at(int step, bool stays_full, const std::function<void()>& work) {
  Interruption result;
  std::atomic<int> steps = 0;
  const ScopedHook hook([&](std::string_view verb, const Path& path) {
    const int now = steps++;
    if (now == step) result.where = std::string(verb) + " " + path.string();
    return now == step || (stays_full && now > step) ? ENOSPC : 0;
  });
  result.error = error_from(work);
  result.reached = steps > step;
  return result;
}

}  // namespace

Interruption interrupt(Fault fault, int step, const std::function<void()>& work) {
  return fault == Fault::Killed ? kill_at(step, work) : fill_disk_at(step, fault == Fault::FullFromThen, work);
}

}  // namespace stipule::test
