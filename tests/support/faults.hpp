// Stops a piece of work at one of the steps by which it changes the disk.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "support/support.hpp"

namespace stipule::test {

enum class Fault : std::uint8_t {
  Killed,        // The work runs in a child process, so no other thread may be alive.
  FullForAStep,  // One step finds no space.
  FullFromThen,  // So does every later one, the tidying too.
};

struct Interruption {
  bool reached = false;        // False once `step` is past the work's last.
  std::string where;           // Not known of a process that was killed.
  std::optional<Error> error;  // What the work threw.
};

// Steps count from 0.
Interruption interrupt(Fault fault, int step, const std::function<void()>& work);

}  // namespace stipule::test
