// Runs the engine's work without the GIL, in such a way that Ctrl-C stops it.
#pragma once

#include <atomic>
#include <future>

#include "native.hpp"

namespace stipule::python {

// The stop token of the `with control:` block that this thread is in. Outside such a block it is empty.
inline std::stop_token& thread_stop_token() {
  thread_local std::stop_token stop;
  return stop;
}

// Python handles a signal only between bytecodes. So the work runs on another thread, while the calling thread polls
// for signals and reports progress. No engine thread has to take the GIL for either.
class InterruptibleRunner {
 public:
  // `python_control` is None, or a `stipule.Control`.
  explicit InterruptibleRunner(nb::handle python_control = nb::none()) {
    if (!python_control.is_none()) progress_ = python_control.attr("progress");
    forward_stop_.emplace(python_control.is_none()
                              ? thread_stop_token()
                              : nb::cast<std::stop_source&>(python_control.attr("_stop")).get_token(),
                          [stop = stop_]() mutable { stop.request_stop(); });
  }

  [[nodiscard]] Control control() const {
    if (progress_.is_none()) return {.stop = stop_.get_token()};
    return {stop_.get_token(), [fraction = fraction_](double fraction_done) { *fraction = fraction_done; }};
  }

  template <class Work>
  auto run(const Work& work) {
    constexpr auto kPollInterval = std::chrono::milliseconds(25);
    auto result = std::async(std::launch::async, [&work] { return work(); });
    const auto wait_briefly = [&] {
      const nb::gil_scoped_release released;
      return result.wait_for(kPollInterval) == std::future_status::ready;
    };
    try {
      while (!wait_briefly()) poll_signals_and_progress();
    } catch (const nb::python_error&) {
      stop_.request_stop();
      const nb::gil_scoped_release released;
      result.wait();
      throw;
    }
    return result.get();
  }

 private:
  void poll_signals_and_progress() {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (const double fraction_done = fraction_->exchange(-1); fraction_done >= 0) progress_(fraction_done);
  }

  std::stop_source stop_;
  std::optional<std::stop_callback<std::function<void()>>> forward_stop_;
  // The latest progress, or -1 once it has been reported.
  std::shared_ptr<std::atomic<double>> fraction_ = std::make_shared<std::atomic<double>>(-1);
  nb::object progress_ = nb::none();
};

// Runs `work` with a Control, for work that is over when the call returns.
template <class Work>
auto run_interruptible(nb::handle python_control, const Work& work) {
  InterruptibleRunner runner(python_control);
  return runner.run([&work, control = runner.control()] { return work(control); });
}

// Marks an object as in use for a scope. A second thread gets an error, and does not wait.
class ExclusiveUse {
 public:
  explicit ExclusiveUse(std::atomic_flag& in_use) : in_use_(in_use) {
    if (in_use_.test_and_set()) throw Error(ErrorCode::InvalidRequest, "this is in use by another thread");
  }
  ExclusiveUse(const ExclusiveUse&) = delete;
  ExclusiveUse& operator=(const ExclusiveUse&) = delete;
  ~ExclusiveUse() { in_use_.clear(); }

 private:
  std::atomic_flag& in_use_;
};

}  // namespace stipule::python
