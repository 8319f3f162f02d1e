// The building block of the hand-written parsers of numbers and times.
#pragma once

#include <string_view>

#include "base/strings.hpp"

namespace stipule::text {

// Consumes tokens from the front of a text, which must outlive the scanner.
class TextScanner {
 public:
  explicit TextScanner(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  bool take(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  // Consumes a sign, and gives -1 or 1. Gives 0 if there is none.
  int sign() {
    if (take("-")) return -1;
    return take("+") ? 1 : 0;
  }

  std::string_view digits(std::size_t max = std::string_view::npos) {
    std::size_t count = 0;
    while (count < rest_.size() && count < max && base::is_digit(rest_[count])) ++count;
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  // Consumes exactly `width` digits, whose value must be at most `largest`.
  bool fixed_digits(std::size_t width, int largest, int& value) {
    const std::string_view taken = digits(width);
    value = 0;
    for (const char digit : taken) value = (value * 10) + (digit - '0');
    return taken.size() == width && value <= largest;
  }

 private:
  std::string_view rest_;
};

}  // namespace stipule::text
