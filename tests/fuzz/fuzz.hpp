// What the fuzz targets share. Each defines `fuzz`, and includes this once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "linked_plugins.hpp"

namespace stipule::test {

// Takes choices and lines off the front of the fuzzer's bytes. Digits count from 0, so that seeds are plain text.
class Input {
 public:
  explicit Input(std::string_view bytes) : rest_(bytes) {}

  std::size_t below(std::size_t count) {
    if (rest_.empty()) return 0;
    const auto number = static_cast<std::uint8_t>(rest_[0] - '0');
    rest_.remove_prefix(1);
    return number % count;
  }

  template <class T>
  T one_of(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }

  std::string_view line() {
    const std::string_view taken = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(taken.size() + 1, rest_.size()));
    return taken;
  }

  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

inline void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "It should hold that %s.\n", property);
  std::abort();
}

void fuzz(Input input);

}  // namespace stipule::test

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  stipule::test::fuzz(stipule::test::Input({reinterpret_cast<const char*>(data), size}));
  return 0;
}
