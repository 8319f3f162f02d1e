// Numbers as tables spell them, and exact comparison of any two.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace stipule::text {

// With this many digits before the point, a double may not keep two after it.
constexpr std::size_t kLongWholePart = 14;

struct NumberStyle {
  std::string point = ".";
  std::string group;
  bool is_bare = true;  // False allows text around the number, as in `€95`.

  [[nodiscard]] bool is_plain() const { return is_bare && group.empty() && point == "."; }
};

// The same number with a point, and with no grouping or text around it. Empty if it is not in that style.
std::string plain_number(std::string_view text, const NumberStyle& style);

// `00420` and `+254…` are codes, which would lose their first characters as numbers.
bool looks_like_code(std::string_view text);
// Whether the nearest double changes a number so large that its units or cents are at stake, such as a long identifier.
bool is_too_long_for_double(std::string_view plain);

// A finite number of any size.
class Decimal {
 public:
  // Digits with an optional sign, point and exponent.
  static std::optional<Decimal> parse(std::string_view plain);

  bool operator==(const Decimal&) const = default;
  std::strong_ordering operator<=>(const Decimal& other) const;
  // One spelling for each value. Whole numbers of up to 40 digits have no exponent.
  [[nodiscard]] std::string text() const;
  // Whether the nearest double gives these digits back, when it is printed to as many places.
  [[nodiscard]] bool survives_as(double nearest) const;

 private:
  bool is_negative_ = false;
  std::string digits_;         // With no zero at either end; empty for 0.
  std::int64_t exponent_ = 0;  // The value is 0.digits × 10^exponent.
};

}  // namespace stipule::text
