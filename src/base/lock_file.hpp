// A lock on state that each change replaces, and which so cannot carry the lock itself.
#pragma once

#include "base/files.hpp"

namespace stipule::base {

// Creates the file if it is absent, and waits for an exclusive lock on it.
inline File take_lock_file(const Path& path) {
  File file = File::open_for_append(path);
  file.lock(LockMode::Exclusive);
  return file;
}

}  // namespace stipule::base
