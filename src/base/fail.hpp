// Throws an Error with a formatted message. A message is for the operator unless it is thrown for the caller.
#pragma once

#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <stipule/error.hpp>

namespace stipule {

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail_request(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorCode::InvalidRequest, format, std::forward<Args>(args)...);
}

template <class... Args>
[[noreturn]] void fail_input(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorCode::InvalidInput, format, std::forward<Args>(args)...);
}

template <class... Args>
[[noreturn]] void fail_state(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorCode::InvalidState, format, std::forward<Args>(args)...);
}

// An error that a served caller is told as it is. It must name no file, no stored value, and no contract but theirs.
inline Error caller_error(ErrorCode code, const std::string& message, ErrorDetails details = {}) {
  details.audience = ErrorAudience::Caller;
  return {code, message, std::move(details)};
}

template <class... Args>
[[noreturn]] void fail_for_caller(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw caller_error(code, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace stipule
