#include "cel/sampling.hpp"

#include <charconv>

#include <fmt/format.h>

#include "cel/kernels.hpp"
#include "cel/operators.hpp"

namespace stipule::cel {
namespace {

constexpr std::int64_t kBuckets = 1'000'000;

Tree text_of(const Field& field) {
  Tree value = column(field);
  const auto convert = [&](const std::string& name, std::vector<Tree> args) {
    return kernel(name, Kind::String, std::move(args));
  };
  switch (value->type.kind) {
    case Kind::String: return value;
    case Kind::Int: return convert("string_of_int", {value});
    case Kind::Uint: return convert("string_of_uint", {value});
    case Kind::Double: return convert("text_of_real", {value, int_literal(field.type.width)});
    case Kind::Decimal: return convert("text_of_decimal", {value, int_literal(value->type.size)});
    case Kind::Date: return convert("text_of_date", {in_range(Kind::Date, value)});
    case Kind::Timestamp: return convert("text_of_instant", {in_range(Kind::Timestamp, value)});
    case Kind::Bool: {
      const auto word = [](const char* text) { return literal(Kind::String, {std::string(text)}); };
      return guard(make(Op::Choose, Kind::String, {value, word("true"), word("false")}), {present(value)});
    }
    default: return nullptr;
  }
}

}  // namespace

namespace kernels {

Int bucket_of_bytes(Bytes value) {
  Uint hash = 0xcbf29ce484222325;
  for (const char c : value.bytes) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return static_cast<Int>(hash % kBuckets);
}

std::string text_of_decimal(Int unscaled, Int scale) {
  std::string digits = std::to_string(unscaled).substr(unscaled < 0 ? 1 : 0);
  const auto places = static_cast<std::size_t>(scale);
  digits.insert(0, places + 1 - std::min(digits.size(), places + 1), '0');
  if (places > 0) digits.insert(digits.size() - places, ".");
  return (unscaled < 0 ? "-" : "") + digits;
}

// The shortest digits that give the number back, in full unless it is very large or very small.
std::string text_of_real(double value, Int width) {
  if (!std::isfinite(value)) return std::isnan(value) ? "NaN" : fmt::format("{}", value);
  const auto shortest = [&](std::chars_format format) {
    std::array<char, 64> buffer{};
    const auto written = width == 32 ? std::to_chars(buffer.begin(), buffer.end(), static_cast<float>(value), format)
                                     : std::to_chars(buffer.begin(), buffer.end(), value, format);
    return std::string(buffer.begin(), written.ptr);
  };
  const std::string scientific = shortest(std::chars_format::scientific);
  const std::size_t mark = scientific.find('e');
  const int exponent = std::stoi(scientific.substr(mark + 1));
  if (exponent < (width == 32 ? -6 : -5) || exponent > (width == 32 ? 12 : 15))
    return fmt::format("{}e{}", scientific.substr(0, mark), exponent);
  std::string digits = scientific.substr(0, mark);
  std::erase_if(digits, [](char c) { return !base::is_digit(c); });
  const auto whole = static_cast<std::size_t>(std::max(exponent, 0)) + 1;
  digits.insert(0, static_cast<std::size_t>(std::max(-exponent, 0)), '0');
  digits.resize(std::max(digits.size(), whole + 1), '0');
  return (std::signbit(value) ? "-" : "") + digits.insert(whole, ".");
}

}  // namespace kernels

Tree in_sample(const Field& key, double fraction) {
  const auto type = key.type.rule_type();
  if (!type) return nullptr;
  const bool is_bytes = type->kind == Kind::Bytes;
  const Tree text = is_bytes ? column(key) : text_of(key);
  if (!text) return nullptr;
  const Tree bucket = kernel(is_bytes ? "bucket_of_bytes" : "bucket_of_string", Kind::Int, {text});
  return make(Op::Compare, Kind::Bool, {bucket, int_literal(std::llround(fraction * kBuckets))}, "<");
}

}  // namespace stipule::cel
