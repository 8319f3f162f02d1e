// The types of stored columns, and the fewer, wider types that rules see.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace stipule::cel {

constexpr int kMaxDecimalDigits = 18;

enum class TypeKind : std::uint8_t {
  Bool,
  Int,
  Uint,
  Double,
  String,
  Bytes,
  Timestamp,
  Duration,
  Date,
  Decimal,
  List,
  Embedding,
};

struct Type {
  TypeKind kind = TypeKind::Bool;
  int size = 0;                // A decimal's scale, or an embedding's dimension.
  std::vector<Type> children;  // A list's element.

  Type() = default;
  Type(TypeKind type_kind, int type_size = 0) : kind(type_kind), size(type_size) {}
  static Type list_of(const Type& element);

  bool operator==(const Type&) const = default;
  [[nodiscard]] const Type& element() const { return children.front(); }
  [[nodiscard]] bool is_scalar() const { return kind != TypeKind::List && kind != TypeKind::Embedding; }
  [[nodiscard]] std::string name() const;
};

// A value in a rule. Null also stands for an error, which `&&` and `||` absorb as SQL's AND and OR absorb null.
// Timestamps and durations (microseconds), dates (days) and decimals (unscaled) are all held as int64.
struct Value {
  std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string, std::vector<Value>> data;

  bool operator==(const Value&) const = default;
  [[nodiscard]] bool is_null() const { return data.index() == 0; }
  [[nodiscard]] bool is_true() const { return data.index() == 1 && std::get<bool>(data); }
  [[nodiscard]] bool is_false() const { return data.index() == 1 && !std::get<bool>(data); }
  [[nodiscard]] std::int64_t integer() const { return std::get<std::int64_t>(data); }
  [[nodiscard]] const std::string& text() const { return std::get<std::string>(data); }
  [[nodiscard]] const std::vector<Value>& list() const { return std::get<std::vector<Value>>(data); }
};

// Orders two scalars of one type as SQL does, with NaN last.
bool sorts_before(const Value& left, const Value& right);

constexpr std::int64_t power_of_ten(int exponent) {
  std::int64_t power = 1;
  for (int i = 0; i < exponent; ++i) power *= 10;
  return power;
}

enum class ColumnKind : std::uint8_t {
  Bool,
  Int,
  Uint,
  Float,
  Utf8,
  LargeUtf8,
  Binary,
  Timestamp,
  Duration,
  Date,
  Decimal,
  List,
  Embedding,
  Struct,
  Opaque,  // Stored and carried, but neither read by rules nor exposed.
};

struct Field;

struct ColumnType {
  ColumnKind kind = ColumnKind::Utf8;
  int width = 0;  // Bits of a number, digits of a decimal, or an embedding's dimension.
  int scale = 0;  // Digits after the point: of a decimal, or of the seconds in a timestamp or duration.
  std::vector<Field> children;
  std::string sql;  // An opaque type's name in SQL.

  static ColumnType of(ColumnKind kind, int width = 0, int scale = 0);
  static ColumnType list_of(const ColumnType& element);
  // The column type that holds values of a rule's type, as in a stored calculation.
  static ColumnType for_rule_type(const Type& type);

  // Parses the type names that a contract may write.
  static std::optional<ColumnType> parse(std::string_view text);
  // Also parses what `name` gives for structs and opaque types.
  static std::optional<ColumnType> parse_stored(std::string_view text);

  bool operator==(const ColumnType& other) const;
  [[nodiscard]] const ColumnType& element() const;
  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::string arrow_name() const;
  // Timestamps are stored in microseconds or nanoseconds, never in a coarser unit.
  [[nodiscard]] ColumnType as_stored() const;
  // The type that rules see, or nothing for a column that they cannot read.
  [[nodiscard]] std::optional<Type> rule_type() const;
};

struct Field {
  std::string name;
  ColumnType type;

  bool operator==(const Field&) const = default;
};

using Schema = std::vector<Field>;

// Column names are compared without regard to letter case.
const Field* find_column(const Schema& schema, std::string_view name);
// The help text for a type name that does not parse.
std::string type_name_help(std::string_view text);

}  // namespace stipule::cel
