#include "text/numbers.hpp"

#include <fmt/format.h>

#include "text/cells.hpp"
#include "text/cursor.hpp"

namespace stipule::text {
namespace {

constexpr std::int64_t kLongestPlainWhole = 40;
constexpr std::int64_t kLargestExponent = 999'999'999'999'999;

// The sign stays with the number, in `-€95` too.
std::string without_surroundings(std::string_view text, const NumberStyle& style) {
  const std::size_t first = text.find_first_of("0123456789");
  if (first == std::string_view::npos) return std::string(base::trim(text));
  std::string_view before = text.substr(0, first);
  const std::string_view digits = text.substr(first, text.find_last_of("0123456789") + 1 - first);
  const bool starts_at_point = before.ends_with(style.point);
  if (starts_at_point) before.remove_suffix(style.point.size());
  // `Rs.5` could be either 5 or 0.5.
  if (starts_at_point && !before.empty() && base::is_letter(before.back())) return {};
  // So could the accountants' `(5)` and `5-` be either 5 or -5.
  if (base::contains(before, '(') || base::trim(text).ends_with('-')) return {};
  const bool is_negative = base::contains(before, '-') || before.find("−") != std::string_view::npos;
  return (is_negative ? "-" : "") + (starts_at_point ? style.point : "") + std::string(digits);
}

}  // namespace

std::string plain_number(std::string_view text, const NumberStyle& style) {
  const std::string inner = style.is_bare ? std::string(text) : without_surroundings(text, style);
  Cursor in(inner);
  std::string plain;
  bool is_past_point = false;
  while (!in.at_end()) {
    const char next = in.rest()[0];
    if (in.take(style.point)) {
      plain += '.';
      is_past_point = true;
    } else if (!style.group.empty() && in.take(style.group)) {
      const bool between_digits =
          !plain.empty() && base::is_digit(plain.back()) && !in.at_end() && base::is_digit(in.rest()[0]);
      if (is_past_point || !between_digits) return {};
    } else if (next == '.') {
      return {};
    } else {
      plain += next;
      in.take({&next, 1});
    }
  }
  return plain;
}

bool has_groups_of_three(std::string_view text, const NumberStyle& style) {
  Cursor in(text);
  in.sign();
  const std::size_t first = in.digits().size();
  std::size_t last = 3;
  while (!style.group.empty() && in.take(style.group)) {
    last = in.digits().size();
    if (first > 3 || last < 2 || last > 3) return false;
  }
  return last == 3;
}

bool looks_like_code(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  return text.starts_with('+') || (digits.size() > 1 && digits[0] == '0' && base::is_digit(digits[1]));
}

std::optional<Decimal> Decimal::parse(std::string_view plain) {
  Cursor in(plain);
  Decimal number;
  number.is_negative_ = in.sign() < 0;
  number.digits_ = in.digits();
  number.exponent_ = std::ssize(number.digits_);
  if (in.take(".")) number.digits_ += in.digits();
  if (number.digits_.empty()) return std::nullopt;
  const std::size_t first = number.digits_.find_first_not_of('0');
  if (in.take("e") || in.take("E")) {
    const int sign = in.sign();
    const std::string_view digits = in.digits();
    // Zero is zero at any power.
    const auto power = first == std::string::npos && !digits.empty() ? 0 : parse_int(digits);
    if (!power || *power > kLargestExponent) return std::nullopt;
    number.exponent_ += sign < 0 ? -*power : *power;
  }
  if (!in.at_end()) return std::nullopt;
  if (first == std::string::npos) return Decimal();
  number.digits_ = number.digits_.substr(first, number.digits_.find_last_not_of('0') + 1 - first);
  number.exponent_ -= static_cast<std::int64_t>(first);
  return number;
}

std::strong_ordering Decimal::operator<=>(const Decimal& other) const {
  if (is_negative_ != other.is_negative_) return other.is_negative_ <=> is_negative_;
  const auto size = [](const Decimal& of) {
    return std::tuple(!of.digits_.empty(), of.exponent_, std::string_view(of.digits_));
  };
  return is_negative_ ? size(other) <=> size(*this) : size(*this) <=> size(other);
}

std::string Decimal::text() const {
  if (digits_.empty()) return "0";
  const std::string sign = is_negative_ ? "-" : "";
  if (std::abs(exponent_) > kLongestPlainWhole) return fmt::format("{}0.{}e{}", sign, digits_, exponent_);
  const auto places = static_cast<std::size_t>(std::abs(exponent_));
  if (exponent_ <= 0) return sign + "0." + std::string(places, '0') + digits_;
  if (places >= digits_.size()) return sign + digits_ + std::string(places - digits_.size(), '0');
  return sign + digits_.substr(0, places) + "." + digits_.substr(places);
}

bool Decimal::survives_as(double nearest) const {
  constexpr std::size_t kMostDigitsOfDouble = 800;
  if (digits_.size() > kMostDigitsOfDouble) return false;
  return parse(fmt::format("{:.{}e}", nearest, std::max<std::size_t>(digits_.size(), 1) - 1)) == *this;
}

}  // namespace stipule::text
