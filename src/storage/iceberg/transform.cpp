#include "storage/iceberg/transform.hpp"

#include <bit>
#include <cstring>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "storage/iceberg/primitive_values.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {
namespace {

constexpr int kEpochYear = 1970;
constexpr std::int64_t kMicrosPerHour = 3600 * base::kMicrosPerSecond;

// MurmurHash3's 32-bit x86 variant with the seed 0, which the specification fixes for buckets.
std::uint32_t murmur3(std::string_view bytes) {
  std::uint32_t hash = 0;
  for (std::size_t offset = 0; offset < bytes.size(); offset += 4) {
    const std::size_t size = std::min<std::size_t>(4, bytes.size() - offset);
    std::uint32_t block = 0;
    std::memcpy(&block, &bytes[offset], size);
    hash ^= std::rotl(block * 0xcc9e2d51U, 15) * 0x1b873593U;
    if (size == 4) hash = (std::rotl(hash, 13) * 5) + 0xe6546b64U;
  }
  hash ^= static_cast<std::uint32_t>(bytes.size());
  hash = (hash ^ (hash >> 16U)) * 0x85ebca6bU;
  hash = (hash ^ (hash >> 13U)) * 0xc2b2ae35U;
  return hash ^ (hash >> 16U);
}

// Returns the N of `function[N]`.
std::optional<std::int64_t> width_of(const std::string& name, const std::string& function) {
  if (!name.starts_with(function + "[") || !name.ends_with(']')) return std::nullopt;
  const auto width = text::parse_int(name.substr(function.size() + 1, name.size() - function.size() - 2));
  return width > 0 ? width : std::nullopt;
}

}  // namespace

std::optional<Transform> Transform::parse(const std::string& name, const Json& source_type) {
  if (!source_type.is_string()) return std::nullopt;
  const std::string type = source_type;
  const bool is_timestamp = base::is_any_of(type, "timestamp", "timestamptz");
  const bool has_days = is_timestamp || type == "date";
  const bool is_truncatable = base::is_any_of(type, "int", "long", "string") || decimal_of(type);
  if (name == "identity" && can_name_partition(source_type)) return Transform(TransformKind::Identity, type, 0);
  if (name == "year" && has_days) return Transform(TransformKind::Year, type, 0);
  if (name == "month" && has_days) return Transform(TransformKind::Month, type, 0);
  if (name == "day" && has_days) return Transform(TransformKind::Day, type, 0);
  if (name == "hour" && is_timestamp) return Transform(TransformKind::Hour, type, 0);
  if (const auto width = width_of(name, "truncate"); width && is_truncatable)
    return Transform(TransformKind::Truncate, type, *width);
  if (const auto width = width_of(name, "bucket"); width && (is_truncatable || has_days || type == "uuid"))
    return Transform(TransformKind::Bucket, type, *width);
  return std::nullopt;
}

std::string Transform::result_type() const {
  if (base::is_any_of(kind_, TransformKind::Identity, TransformKind::Truncate)) return type_;
  return kind_ == TransformKind::Day ? "date" : "int";
}

std::string Transform::operator()(const std::string& text) const {
  switch (kind_) {
    case TransformKind::Identity: return text;
    case TransformKind::Bucket: return std::to_string((murmur3(hashed_bytes(text)) & 0x7fffffffU) % width_);
    case TransformKind::Truncate: return truncated(text);
    default: return time_period(text);
  }
}

std::string Transform::hashed_bytes(const std::string& text) const {
  if (type_ == "string") return text;
  if (type_ == "uuid") {
    std::string digits = text;
    std::erase(digits, '-');
    return base::unhex(digits).value();
  }
  const Json value = partition_value(text, type_);
  if (value.is_binary()) return without_sign_padding(bytes_of(value));
  const auto bytes = std::bit_cast<std::array<char, 8>>(value.get<std::int64_t>());
  return {bytes.begin(), bytes.end()};
}

std::string Transform::truncated(const std::string& text) const {
  if (type_ == "string") return std::string(base::first_characters(text, static_cast<std::size_t>(width_)));
  const Json value = partition_value(text, type_);
  __int128 number = value.is_binary() ? unscaled(bytes_of(value)) : value.get<std::int64_t>();
  number -= ((number % width_) + width_) % width_;
  if (const auto decimal = decimal_of(type_)) return decimal_text(number, decimal->scale);
  // The result wraps around near the minimum integer, as it does in Iceberg's own library.
  return std::to_string(type_ == "int" ? static_cast<std::int32_t>(number) : static_cast<std::int64_t>(number));
}

std::string Transform::time_period(const std::string& text) const {
  const std::int64_t value = partition_value(text, type_);
  if (kind_ == TransformKind::Hour) return std::to_string(base::floor_divide(value, kMicrosPerHour));
  const std::int64_t days = type_ == "date" ? value : base::floor_divide(value, base::kMicrosPerDay);
  if (kind_ == TransformKind::Day) return base::format_date(days);
  const std::chrono::year_month_day date = base::civil_date(days);
  const int years = static_cast<int>(date.year()) - kEpochYear;
  const auto month = static_cast<int>(static_cast<unsigned>(date.month()));
  return std::to_string(kind_ == TransformKind::Year ? years : (years * 12) + month - 1);
}

}  // namespace stipule::iceberg
