#include "wasm/abi.hpp"

#include <bit>
#include <cstring>

#include <fmt/format.h>

#include "base/strings.hpp"

namespace stipule::wasm {
namespace {

using cel::TypeKind;
using cel::Value;
using ValueSpan = std::span<const Value>;

static_assert(std::endian::native == std::endian::little);

char tag_of(TypeKind kind) {
  constexpr std::array kKinds = {TypeKind::Bool,   TypeKind::Int,    TypeKind::Uint,
                                 TypeKind::Double, TypeKind::String, TypeKind::Bytes};
  return static_cast<char>(1 + (std::ranges::find(kKinds, kind) - kKinds.begin()));
}

template <class T>
void put_number(std::string& out, T number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

template <class T>
void put_numbers(std::string& out, ValueSpan values) {
  for (const Value& value : values) put_number(out, value.is_null() ? T() : std::get<T>(value.data));
}

template <class Test>
void put_bitmap(std::string& out, ValueSpan values, const Test& test) {
  for (std::size_t first = 0; first < values.size(); first += 8) {
    unsigned byte = 0;
    for (std::size_t i = first; i < std::min(first + 8, values.size()); ++i)
      byte |= (test(values[i]) ? 1U : 0U) << (i % 8);
    out += static_cast<char>(byte);
  }
}

void put_column(std::string& out, TypeKind kind, ValueSpan values) {
  out += tag_of(kind);
  put_bitmap(out, values, [](const Value& value) { return !value.is_null(); });
  if (kind == TypeKind::Bool) return put_bitmap(out, values, [](const Value& value) { return value.is_true(); });
  if (kind == TypeKind::Int) return put_numbers<std::int64_t>(out, values);
  if (kind == TypeKind::Uint) return put_numbers<std::uint64_t>(out, values);
  if (kind == TypeKind::Double) return put_numbers<double>(out, values);
  std::uint32_t end = 0;
  put_number(out, end);
  for (const Value& value : values)
    put_number(out, end += static_cast<std::uint32_t>(value.is_null() ? 0 : value.text().size()));
  for (const Value& value : values) out += value.is_null() ? "" : value.text();
}

template <class T>
T number_at(std::string_view bytes, std::size_t index) {
  T number{};
  std::memcpy(&number, bytes.data() + (index * sizeof number), sizeof number);
  return number;
}

bool bit_at(std::string_view bitmap, std::size_t row) {
  return ((static_cast<unsigned char>(bitmap[row / 8]) >> (row % 8)) & 1U) != 0;
}

class OutputDecoder {
 public:
  OutputDecoder(const cel::CustomFunction& function, std::string_view bytes, std::size_t rows)
      : function_(function), rest_(bytes), rows_(rows) {}

  cel::ValueColumn run() {
    const char status = take(1)[0];
    if (status == 1) fail(base::is_utf8(rest_) ? base::excerpt(rest_) : "its error is not UTF-8");
    if (status != 0) fail("its output starts with neither 0 nor 1");
    if (take(1)[0] != tag_of(function_.result))
      fail(fmt::format("its output is not tagged as {}", cel::Type(function_.result).name()));
    const std::string_view valid = take((rows_ + 7) / 8);
    const TypeKind kind = function_.result;
    const bool is_text = base::is_any_of(kind, TypeKind::String, TypeKind::Bytes);
    const std::string_view slots = take(is_text ? 4 * (rows_ + 1) : kind == TypeKind::Bool ? valid.size() : 8 * rows_);
    if (is_text && number_at<std::uint32_t>(slots, 0) != 0) fail("its first offset is not 0");
    cel::ValueColumn values(rows_);
    for (std::size_t row = 0; row < rows_; ++row) {
      const std::string_view text = is_text ? take_text(slots, row) : "";
      if (!bit_at(valid, row)) continue;
      if (kind == TypeKind::String && !base::is_utf8(text)) fail("its output is not UTF-8");
      if (is_text) values[row] = {std::string(text)};
      if (kind == TypeKind::Bool) values[row] = {bit_at(slots, row)};
      if (kind == TypeKind::Int) values[row] = {number_at<std::int64_t>(slots, row)};
      if (kind == TypeKind::Uint) values[row] = {number_at<std::uint64_t>(slots, row)};
      if (kind == TypeKind::Double) values[row] = {number_at<double>(slots, row)};
    }
    return values;
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const { throw cel::CustomCallError(function_.name, cause); }

  std::string_view take(std::size_t size) {
    if (size > rest_.size())
      fail(fmt::format("its output is too short for {}", base::pluralize(static_cast<long long>(rows_), "row")));
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view take_text(std::string_view offsets, std::size_t row) {
    const auto start = number_at<std::uint32_t>(offsets, row);
    const auto end = number_at<std::uint32_t>(offsets, row + 1);
    if (end < start) fail("its offsets go backwards");
    return take(end - start);
  }

  const cel::CustomFunction& function_;
  std::string_view rest_;
  std::size_t rows_;
};

}  // namespace

std::string encode_input(const cel::CustomFunction& function, const ArgumentColumns& arguments, std::size_t rows) {
  std::string out;
  put_number(out, static_cast<std::uint32_t>(rows));
  put_number(out, static_cast<std::uint32_t>(arguments.size()));
  for (std::size_t i = 0; i < arguments.size(); ++i) put_column(out, function.parameters.at(i), arguments[i]);
  return out;
}

cel::ValueColumn decode_output(const cel::CustomFunction& function, std::string_view bytes, std::size_t rows) {
  return OutputDecoder(function, bytes, rows).run();
}

}  // namespace stipule::wasm
