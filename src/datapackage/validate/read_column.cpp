// Parses a column's cells. A kernel takes the commonest spellings of a type, and leaves any other to `read_cell`, which
// defines the result.
#include <array>
#include <bit>
#include <cstring>
#include <span>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "datapackage/descriptor/field.hpp"
#include "text/parse_value.hpp"

namespace stipule::datapackage {
namespace {

using text::CellState;
using Word = std::uint64_t;
using SixteenBytes = std::uint8_t __attribute__((vector_size(16)));

static_assert(std::endian::native == std::endian::little);
constexpr Word kEachByte = 0x0101010101010101U;
constexpr std::array<std::uint32_t, 9> kPowersOfTen = {1,       10,        100,        1'000,      10'000,
                                                       100'000, 1'000'000, 10'000'000, 100'000'000};

template <class Value>
Value load(const void* from) {
  Value value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// Whether each byte is at most 9.
bool are_digit_values(Word word) { return (((word + (kEachByte * 6)) | word) & (kEachByte * 0xf0)) == 0; }

// Parses one to eight digits at once. Eight bytes must be readable at `text`.
[[gnu::always_inline]] inline bool read_few_digits(const char* text, std::size_t count, std::uint32_t& value) {
  if (count - 1 >= sizeof(Word)) return false;
  Word word = (load<Word>(text) ^ (kEachByte * '0')) << (8 * (sizeof word - count));
  if (!are_digit_values(word)) return false;
  word = ((word * 10) + (word >> 8U)) & 0x00ff00ff00ff00ffU;
  word = ((word * 100) + (word >> 16U)) & 0x0000ffff0000ffffU;
  value = static_cast<std::uint32_t>((word * 10'000) + (word >> 32U));
  return true;
}

// Takes a minus sign and up to sixteen digits. The text must be padded.
[[gnu::always_inline]] inline bool read_short_integer(std::string_view text, ParsedValue& value) {
  const std::size_t sign = text[0] == '-' ? 1 : 0;
  const std::size_t count = text.size() - sign;
  const std::size_t leading = count > sizeof(Word) ? count - sizeof(Word) : 0;
  std::uint32_t high = 0;
  std::uint32_t low = 0;
  if (leading > 0 && !read_few_digits(text.data() + sign, leading, high)) return false;
  if (!read_few_digits(text.data() + sign + leading, count - leading, low)) return false;
  value = {.integer = ((std::int64_t{high} * kPowersOfTen.back()) + low) * (1 - (2 * static_cast<int>(sign)))};
  return true;
}

// Takes a minus sign and up to eight digits on each side of a point. The text must be padded.
[[gnu::always_inline]] inline bool read_short_number(std::string_view text, ParsedValue& value) {
  if (text.size() > text::kDigitsInAnyDouble) return false;
  const std::size_t sign = text[0] == '-' ? 1 : 0;
  const auto points = std::bit_cast<std::array<Word, 2>>(load<SixteenBytes>(text.data()) == '.');
  const int bits = std::countr_zero(points[0]) + (points[0] == 0 ? std::countr_zero(points[1]) : 0);
  const std::size_t point = std::min(static_cast<std::size_t>(bits) / 8, text.size());
  const std::size_t places = point < text.size() ? text.size() - point - 1 : 0;
  std::uint32_t whole = 0;
  std::uint32_t fraction = 0;
  if (!read_few_digits(text.data() + sign, point - sign, whole)) return false;
  if (point < text.size() && !read_few_digits(text.data() + point + 1, places, fraction)) return false;
  // Both operands are exact, so the quotient is the nearest double.
  const auto digits = static_cast<double>((std::int64_t{whole} * kPowersOfTen[places]) + fraction);
  value = {.real = digits / kPowersOfTen[places] * (1 - (2 * static_cast<int>(sign)))};
  return true;
}

bool read_iso_date(std::string_view text, ParsedValue& value) {
  const auto days = text::parse_date(text);
  value = {.integer = days.value_or(0)};
  return days.has_value();
}

// Parses the eight bytes of `HH:MM:SS`.
[[gnu::always_inline]] inline bool read_clock(const char* text, std::int64_t& seconds) {
  constexpr Word kColons = 0x0000ff0000ff0000U;
  const Word word = load<Word>(text) ^ load<Word>("00:00:00");
  const Word pairs = (word * 10) + (word >> 8U);
  const auto pair_at = [&](unsigned byte) { return static_cast<std::int64_t>((pairs >> (8 * byte)) & 0xffU); };
  seconds = (((pair_at(0) * 60) + pair_at(3)) * 60) + pair_at(6);
  return are_digit_values(word) && (word & kColons) == 0 && pair_at(0) < 24 && pair_at(3) < 60 && pair_at(6) < 60;
}

// Takes up to six places of a second, and `Z` or `±HH:MM`. The text must be padded.
[[gnu::always_inline]] inline bool read_iso_datetime(std::string_view text, ParsedValue& value) {
  constexpr std::size_t kDateSize = 10;
  constexpr std::size_t kSecondsEnd = 19;
  constexpr std::size_t kOffsetSize = 6;
  constexpr std::size_t kMicroDigits = 6;
  std::int64_t seconds = 0;
  if (text.size() < kSecondsEnd || text[kDateSize] != 'T' || !read_clock(text.data() + kDateSize + 1, seconds))
    return false;
  const auto days = text::parse_date(text.substr(0, kDateSize));
  std::string_view rest = text.substr(kSecondsEnd);
  if (rest.ends_with('Z')) {
    rest.remove_suffix(1);
  } else if (rest.size() >= kOffsetSize && base::is_any_of(rest[rest.size() - kOffsetSize], '+', '-')) {
    std::array<char, 8> clock = {0, 0, 0, 0, 0, ':', '0', '0'};
    rest.copy(clock.data(), kOffsetSize - 1, rest.size() - kOffsetSize + 1);
    std::int64_t offset = 0;
    if (!read_clock(clock.data(), offset)) return false;
    seconds += rest[rest.size() - kOffsetSize] == '-' ? offset : -offset;
    rest.remove_suffix(kOffsetSize);
  }
  std::uint32_t fraction = 0;
  const std::size_t places = rest.empty() ? 0 : rest.size() - 1;
  if (!days || places > kMicroDigits) return false;
  if (!rest.empty() && (rest[0] != '.' || !read_few_digits(rest.data() + 1, places, fraction))) return false;
  value = {.integer = (*days * base::kMicrosPerDay) + (seconds * base::kMicrosPerSecond) +
                      (std::int64_t{fraction} * kPowersOfTen[kMicroDigits - places]),
           .has_zone = kSecondsEnd + rest.size() < text.size()};
  return true;
}

[[gnu::always_inline]] inline bool read_uuid(std::string_view text, ParsedValue& /*value*/) {
  constexpr std::string_view kForm = "00000000-0000-0000-0000-000000000000";
  if (text.size() != kForm.size()) return false;
  const auto fits = [&](std::size_t at) {
    const auto bytes = load<SixteenBytes>(text.data() + at);
    const auto wants_dash = load<SixteenBytes>(kForm.data() + at) == '-';
    const auto is_hex = (bytes - '0' < 10) | ((bytes | 0x20) - 'a' < 6);
    return (wants_dash & (bytes == '-')) | (~wants_dash & is_hex);
  };
  const auto halves = std::bit_cast<std::array<Word, 2>>(fits(0) & fits(16) & fits(20));
  return (halves[0] & halves[1]) == ~Word{0};
}

bool read_as_it_is(std::string_view /*text*/, ParsedValue& /*value*/) { return true; }
bool read_nothing(std::string_view /*text*/, ParsedValue& /*value*/) { return false; }

template <bool (*Kernel)(std::string_view, ParsedValue&)>
void read_cells(const SchemaField& field, text::ParsedColumn& column) {
  std::size_t longest_missing = field.null_sequence.size();
  for (const std::string& missing : field.missing_values) longest_missing = std::max(longest_missing, missing.size());
  const std::span<const std::string_view> texts = column.texts;
  ParsedValue* const values = column.values.data();
  CellState* const states = column.states.data();
  for (std::size_t row = 0; row < texts.size(); ++row) {
    if (states[row] != CellState::Valid) continue;
    const std::string_view text = texts[row];
    const bool is_missing =
        text.size() <= longest_missing && column.kind(row) == CellKind::Text && field.is_null_marker(text);
    if (!is_missing &&
        ((!text.empty() && Kernel(text, values[row])) || read_cell(field, text, column.kind(row), values[row])))
      continue;
    states[row] = is_missing ? CellState::Null : CellState::Invalid;
    column.is_all_valid = false;
  }
}

}  // namespace

void read_column(const SchemaField& field, text::ParsedColumn& column) {
  using enum FieldType;
  if (column.values.size() < column.texts.size()) column.values.resize(column.texts.size());
  const auto is_as_text = [&](CellKind kind) {
    return kind == CellKind::Time ? field.type == Date : kind <= CellKind::Null;
  };
  if (!field.number.is_plain() || !std::ranges::all_of(column.kinds, is_as_text))
    return read_cells<read_nothing>(field, column);
  if (field.type == String && field.format == "uuid") return read_cells<read_uuid>(field, column);
  if (field.format != "default") return read_cells<read_nothing>(field, column);
  if (base::is_any_of(field.type, String, Any)) return read_cells<read_as_it_is>(field, column);
  if (field.type == Date) return read_cells<read_iso_date>(field, column);
  if (column.is_padded && field.type == Integer) return read_cells<read_short_integer>(field, column);
  if (column.is_padded && field.type == Number) return read_cells<read_short_number>(field, column);
  if (column.is_padded && field.type == Datetime) return read_cells<read_iso_datetime>(field, column);
  read_cells<read_nothing>(field, column);
}

}  // namespace stipule::datapackage
