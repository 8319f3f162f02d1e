#pragma once

#include <functional>

namespace stipule::base {

// Runs the work on this thread and on others, `count` in all, and throws what any of them threw. 0 is one for each
// core.
void on_threads(int count, const std::function<void()>& work);

}  // namespace stipule::base
