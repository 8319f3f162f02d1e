// The error for input that can be called neither valid nor invalid.
#pragma once

#include "base/fail.hpp"

namespace stipule::text {

// The input may be valid, but is past a limit or is ambiguous. Validation reports this as a check that did not run.
struct Inconclusive : Error {
  explicit Inconclusive(const std::string& message) : Error(ErrorCode::InvalidInput, message) {}
};

template <class... Args>
[[noreturn]] void fail_inconclusive(fmt::format_string<Args...> format, Args&&... args) {
  throw Inconclusive(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace stipule::text
