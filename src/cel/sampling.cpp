#include "cel/sampling.hpp"

#include <array>
#include <charconv>

#include <fmt/format.h>

#include "cel/conversions.hpp"
#include "cel/kernels.hpp"
#include "cel/operators.hpp"

namespace stipule::cel {
namespace {

constexpr std::int64_t kBuckets = 1'000'000;

ExprTree key_as_text(const Field& field) {
  const ExprTree value = column(field);
  const auto convert = [&](const std::string& name, std::vector<ExprTree> args) {
    return kernel(name, TypeKind::String, std::move(args));
  };
  switch (value->type.kind) {
    case TypeKind::String:
    case TypeKind::Uuid: return coerce(value, TypeKind::String);
    case TypeKind::Int: return convert("string_of_int", {value});
    case TypeKind::Uint: return convert("string_of_uint", {value});
    case TypeKind::Double: return convert("text_of_real", {value, int_literal(field.type.width)});
    case TypeKind::Decimal: return convert("text_of_decimal", {value, int_literal(value->type.size)});
    case TypeKind::Date: return convert("text_of_date", {range_checked(TypeKind::Date, value)});
    case TypeKind::Timestamp: return convert("text_of_instant", {range_checked(TypeKind::Timestamp, value)});
    case TypeKind::Bool: {
      const auto string_literal = [](const char* text) { return literal(TypeKind::String, {std::string(text)}); };
      return guard(
          make_node(ExprOp::Conditional, TypeKind::String, {value, string_literal("true"), string_literal("false")}),
          {is_not_null(value)});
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

// The shortest digits that round-trip. Only a very large or very small number has an exponent.
std::string text_of_real(double value, Int width) {
  if (!std::isfinite(value)) return std::isnan(value) ? "NaN" : fmt::format("{}", value);
  const auto shortest = [&](std::chars_format format) {
    std::array<char, 64> buffer{};
    const auto written = width == 32 ? std::to_chars(buffer.begin(), buffer.end(), static_cast<float>(value), format)
                                     : std::to_chars(buffer.begin(), buffer.end(), value, format);
    return std::string(buffer.begin(), written.ptr);
  };
  const std::string scientific = shortest(std::chars_format::scientific);
  const std::size_t exponent_at = scientific.find('e');
  const int exponent = std::stoi(scientific.substr(exponent_at + 1));
  if (exponent < (width == 32 ? -6 : -5) || exponent > (width == 32 ? 12 : 15))
    return fmt::format("{}e{}", scientific.substr(0, exponent_at), exponent);
  std::string digits = scientific.substr(0, exponent_at);
  std::erase_if(digits, [](char c) { return !base::is_digit(c); });
  const auto integer_digits = static_cast<std::size_t>(std::max(exponent, 0)) + 1;
  digits.insert(0, static_cast<std::size_t>(std::max(-exponent, 0)), '0');
  digits.resize(std::max(digits.size(), integer_digits + 1), '0');
  return (std::signbit(value) ? "-" : "") + digits.insert(integer_digits, ".");
}

}  // namespace kernels

ExprTree in_sample(const Field& key, double fraction) {
  const auto type = key.type.rule_type();
  if (!type) return nullptr;
  const bool is_bytes = type->kind == TypeKind::Bytes;
  const ExprTree text = is_bytes ? column(key) : key_as_text(key);
  if (!text) return nullptr;
  const ExprTree bucket = kernel(is_bytes ? "bucket_of_bytes" : "bucket_of_string", TypeKind::Int, {text});
  return make_node(ExprOp::Compare, TypeKind::Bool, {bucket, int_literal(std::llround(fraction * kBuckets))}, "<");
}

}  // namespace stipule::cel
