#pragma once

#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <stipule/error.hpp>

namespace stipule {

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail_invalid(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorKind::Invalid, format, std::forward<Args>(args)...);
}

}  // namespace stipule
