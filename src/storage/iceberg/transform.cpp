#include "storage/iceberg/transform.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "cel/types.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {
namespace {

constexpr int kEpochYear = 1970;
constexpr std::int64_t kNanosPerHour = 3600 * base::kMicrosPerSecond * 1000;
constexpr std::int64_t kNanosPerDay = 24 * kNanosPerHour;
// Periods further than this from 1970 are past the calendar's years.
constexpr std::int64_t kMaxYears = 30'000;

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
  const auto bounds = open_bounds(source_type);
  if (!bounds) return std::nullopt;
  using enum base::BoundKind;
  const std::string type = source_type;
  const bool has_days = base::is_any_of(bounds->kind, Instant, Date);
  const bool is_exact = type != "boolean" && bounds->kind != Real;
  if (name == "identity") return Transform(TransformKind::Identity, type, 0);
  if (name == "year" && has_days) return Transform(TransformKind::Year, type, 0);
  if (name == "month" && has_days) return Transform(TransformKind::Month, type, 0);
  if (name == "day" && has_days) return Transform(TransformKind::Day, type, 0);
  if (name == "hour" && bounds->kind == Instant) return Transform(TransformKind::Hour, type, 0);
  if (const auto width = width_of(name, "truncate");
      width && is_exact && base::is_any_of(bounds->kind, Number, Bytes) && !fixed_length(type))
    return Transform(TransformKind::Truncate, type, *width);
  if (const auto width = width_of(name, "bucket"); width && is_exact)
    return Transform(TransformKind::Bucket, type, *width);
  return std::nullopt;
}

std::string Transform::result_type() const {
  if (base::is_any_of(kind_, TransformKind::Identity, TransformKind::Truncate)) return type_;
  return kind_ == TransformKind::Day ? "date" : "int";
}

std::string Transform::operator()(const std::string& text) const {
  return to_text(apply(from_text(text, type_)), result_type());
}

BoundValue Transform::apply(const BoundValue& value) const {
  switch (kind_) {
    case TransformKind::Identity: return value;
    case TransformKind::Bucket: return bucket_of(value);
    case TransformKind::Truncate: return truncated(value);
    default: return period_of(std::get<__int128>(value));
  }
}

// Every integer is hashed as a long, and every instant in microseconds, so that a promotion keeps its bucket.
__int128 Transform::bucket_of(const BoundValue& value) const {
  const auto* integer = decimal_of(type_) ? nullptr : std::get_if<__int128>(&value);
  const std::string bytes =
      integer == nullptr
          ? to_bytes(value, type_)
          : to_bytes(type_.starts_with("timestamp") ? base::floor_divide(*integer, 1000) : *integer, "long");
  return (murmur3(bytes) & 0x7fffffffU) % width_;
}

BoundValue Transform::truncated(const BoundValue& value) const {
  const auto width = static_cast<std::size_t>(width_);
  if (const auto* bytes = std::get_if<std::string>(&value))
    return type_ == "string" ? std::string(base::first_characters(*bytes, width)) : bytes->substr(0, width);
  const __int128 number = base::floor_divide(std::get<__int128>(value), width_) * width_;
  if (decimal_of(type_)) return number;
  // The result wraps around near the minimum integer, as it does in Iceberg's own library.
  return __int128{type_ == "int" ? static_cast<std::int32_t>(number) : static_cast<std::int64_t>(number)};
}

__int128 Transform::period_of(__int128 value) const {
  if (kind_ == TransformKind::Hour) return base::floor_divide(value, kNanosPerHour);
  const __int128 days = type_ == "date" ? value : base::floor_divide(value, kNanosPerDay);
  if (kind_ == TransformKind::Day) return days;
  const std::chrono::year_month_day date = base::civil_date(static_cast<std::int64_t>(days));
  const int years = static_cast<int>(date.year()) - kEpochYear;
  const auto month = static_cast<int>(static_cast<unsigned>(date.month()));
  return kind_ == TransformKind::Year ? years : (years * 12) + month - 1;
}

__int128 Transform::start_of(std::int64_t period) const {
  using namespace std::chrono;
  if (kind_ == TransformKind::Hour) return __int128{period} * kNanosPerHour;
  __int128 day = period;
  if (kind_ != TransformKind::Day) {
    const year_month first = (year(kEpochYear) / January) + months(kind_ == TransformKind::Year ? period * 12 : period);
    day = sys_days(first / 1).time_since_epoch().count();
  }
  return type_ == "date" ? day : day * kNanosPerDay;
}

void Transform::bound_truncated(const BoundValue& value, base::ColumnBounds& bounds) const {
  if (const auto* prefix = std::get_if<std::string>(&value)) {
    bounds.lower = value;
    bounds.may_equal = [prefix = *prefix](const BoundValue& other) {
      return std::get<std::string>(other).starts_with(prefix);
    };
    // UTF-8 never has this byte.
    if (type_ == "string") bounds.upper = *prefix + '\xff';
    return;
  }
  const __int128 first = std::get<__int128>(value);
  // The partition may be one that wrapped around, perhaps while the column was still an int.
  const auto is_near = [&](__int128 max) { return first <= max && first > max - width_; };
  if (is_near(INT32_MAX) || is_near(INT64_MAX) || first > cel::power_of_ten<__int128>(cel::kMaxDecimalDigits)) return;
  bounds.lower = value;
  bounds.upper = first + width_ - 1;
}

base::ColumnBounds Transform::source_bounds(const Json& partition) const {
  base::ColumnBounds bounds = open_bounds(type_).value();
  bounds.may_have_nulls = partition.is_null();
  bounds.may_have_values = !partition.is_null();
  if (partition.is_null()) return bounds;
  const BoundValue value = from_manifest(partition, result_type());
  if (kind_ == TransformKind::Identity) {
    const auto* real = std::get_if<double>(&value);
    if (real == nullptr || !std::isnan(*real)) bounds.lower = bounds.upper = value;
  } else if (kind_ == TransformKind::Bucket) {
    bounds.may_equal = [*this, value](const BoundValue& other) { return apply(other) == value; };
  } else if (kind_ == TransformKind::Truncate) {
    bound_truncated(value, bounds);
  } else {
    const auto period = static_cast<std::int64_t>(std::get<__int128>(value));
    const std::int64_t in_a_year = kind_ == TransformKind::Year ? 1 : kind_ == TransformKind::Month ? 12 : 365 * 24;
    if (period > kMaxYears * in_a_year || period < -kMaxYears * in_a_year) return bounds;
    // Early releases of Iceberg put a time before 1970 in the period after its own.
    bounds.lower = start_of(period <= 0 ? period - 1 : period);
    bounds.upper = start_of(period + 1) - 1;
  }
  return bounds;
}

}  // namespace stipule::iceberg
