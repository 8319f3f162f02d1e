// Fork and join.
#pragma once

#include <functional>

namespace stipule::base {

// Runs `work` on `count` threads, this one among them, and rethrows what any of them threw. A count of 0 means one for
// each core.
void run_on_threads(int count, const std::function<void()>& work);

}  // namespace stipule::base
