// What a Gateway holds.
#pragma once

#include <set>

#include <stipule/serve.hpp>

#include "engine/core.hpp"

namespace stipule {

struct Gateway::State {
  std::shared_ptr<engine::EngineCore> core;
  ServeLimits limits;
  std::stop_source stop;
  std::mutex mutex;
  std::multiset<std::chrono::steady_clock::time_point> deadlines;  // One for each admission slot.
};

}  // namespace stipule
