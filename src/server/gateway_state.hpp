// What a Gateway holds.
#pragma once

#include <set>

#include <stipule/serve.hpp>

#include "engine/core.hpp"

namespace stipule {

struct Gateway::State {
  std::shared_ptr<Engine::State> engine;
  ServeLimits limits;
  std::stop_source stop;
  std::mutex mutex;
  std::multiset<std::chrono::steady_clock::time_point> deadlines;  // Of the work in progress.
};

namespace engine {

// What a served caller is told in place of a fault of the server's.
Error concealed(const Error& error);

template <class Work>
auto concealing(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw concealed(error);
  }
}

}  // namespace engine
}  // namespace stipule
