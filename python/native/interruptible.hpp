// Work that runs without the GIL, and that Ctrl-C stops.
#pragma once

#include <atomic>
#include <future>

#include "native.hpp"

namespace stipule::python {

// That of the `with control:` block in which this thread is, if any.
inline std::stop_token& enclosing_stop() {
  thread_local std::stop_token stop;
  return stop;
}

// Python sees a signal only between its own steps. So the work runs on another thread, while this one looks for signals
// and passes progress on. No engine thread then waits for the GIL on that account.
class Watch {
 public:
  // `control` is None, or a `stipule.Control`.
  explicit Watch(nb::handle control = nb::none()) {
    if (!control.is_none()) progress_ = control.attr("progress");
    link_.emplace(control.is_none() ? enclosing_stop() : nb::cast<std::stop_source&>(control.attr("_stop")).get_token(),
                  [stop = stop_]() mutable { stop.request_stop(); });
  }

  [[nodiscard]] Control control() const {
    if (progress_.is_none()) return {.stop = stop_.get_token()};
    return {stop_.get_token(), [fraction = fraction_](double done) { *fraction = done; }};
  }

  template <class Work>
  auto run(const Work& work) {
    constexpr auto kPatience = std::chrono::milliseconds(25);
    auto outcome = std::async(std::launch::async, [&work] { return work(); });
    const auto has_ended = [&] {
      const nb::gil_scoped_release released;
      return outcome.wait_for(kPatience) == std::future_status::ready;
    };
    try {
      while (!has_ended()) look_up();
    } catch (const nb::python_error&) {
      stop_.request_stop();
      const nb::gil_scoped_release released;
      outcome.wait();
      throw;
    }
    return outcome.get();
  }

 private:
  void look_up() {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (const double done = fraction_->exchange(-1); done >= 0) progress_(done);
  }

  std::stop_source stop_;
  std::optional<std::stop_callback<std::function<void()>>> link_;
  std::shared_ptr<std::atomic<double>> fraction_ = std::make_shared<std::atomic<double>>(-1);
  nb::object progress_ = nb::none();
};

// For work that ends with the call.
template <class Work>
auto watched(nb::handle control, const Work& work) {
  Watch watch(control);
  return watch.run([&work, own = watch.control()] { return work(own); });
}

// For an object that one thread at a time may use.
class Turn {
 public:
  explicit Turn(std::atomic_flag& in_use) : in_use_(in_use) {
    if (in_use_.test_and_set()) throw Error(ErrorKind::Invalid, "this is in use by another thread");
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { in_use_.clear(); }

 private:
  std::atomic_flag& in_use_;
};

}  // namespace stipule::python
