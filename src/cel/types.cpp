#include "cel/types.hpp"

#include <array>
#include <cmath>
#include <map>

#include "base/json.hpp"
#include "base/strings.hpp"
#include "text/parse_value.hpp"

namespace stipule::cel {
namespace {

constexpr std::size_t kLongestTypeName = 65536;
constexpr int kDeepestType = 16;
constexpr int kLargestEmbedding = 99'999;
constexpr std::array kUnits = {"s", "ms", "us", "ns"};

// A type's first name here is the one it is printed by.
const Schema& named_types() {
  static const Schema types = [] {
    using enum Storage;
    const auto of = ColumnType::of;
    Schema names = {
        {"bool", of(Bool, 0, 0)},           {"boolean", of(Bool, 0, 0)},         {"float32", of(Float, 32, 0)},
        {"float64", of(Float, 64, 0)},      {"double", of(Float, 64, 0)},        {"utf8", of(Utf8, 0, 0)},
        {"string", of(Utf8, 0, 0)},         {"large_utf8", of(LargeUtf8, 0, 0)}, {"binary", of(Binary, 0, 0)},
        {"bytes", of(Binary, 0, 0)},        {"date32", of(Date, 0, 0)},          {"date", of(Date, 0, 0)},
        {"timestamp", of(Timestamp, 0, 6)}, {"duration", of(Duration, 0, 6)}};
    for (int i = 0; i < 4; ++i) {
      names.push_back({fmt::format("int{}", 8 << i), of(Int, 8 << i, 0)});
      names.push_back({fmt::format("uint{}", 8 << i), of(Uint, 8 << i, 0)});
      names.push_back({fmt::format("timestamp[{}]", kUnits.at(i)), of(Timestamp, 0, 3 * i)});
      names.push_back({fmt::format("duration[{}]", kUnits.at(i)), of(Duration, 0, 3 * i)});
    }
    return names;
  }();
  return types;
}

std::optional<std::string_view> between(std::string_view text, std::string_view open, char close) {
  if (!text.starts_with(open) || !text.ends_with(close)) return std::nullopt;
  return text.substr(open.size(), text.size() - open.size() - 1);
}

std::optional<int> number_in(std::string_view text, int least, int most) {
  const auto number = text::parse_int(base::trim(text));
  if (!number || *number < least || *number > most) return std::nullopt;
  return static_cast<int>(*number);
}

std::optional<ColumnType> parse_sized(std::string_view text) {
  if (const auto inside = between(text, "decimal(", ')')) {
    const auto parts = base::split(*inside, ',');
    const auto precision = number_in(parts[0], 1, 38);
    const auto scale = parts.size() == 2 && precision ? number_in(parts[1], 0, *precision) : std::nullopt;
    if (precision && scale) return ColumnType::of(Storage::Decimal, *precision, *scale);
  }
  if (const auto inside = between(text, "fixed_size_list<", '>')) {
    const auto parts = base::split(*inside, ',');
    const auto dimension = parts.size() == 2 ? number_in(parts[1], 1, kLargestEmbedding) : std::nullopt;
    if (dimension && base::trim(parts[0]) == "float32") return ColumnType::of(Storage::Embedding, *dimension);
  }
  return std::nullopt;
}

std::optional<ColumnType> parse_type(std::string_view text, bool stored, int depth);

// Field names may hold anything, so they are written as JSON.
std::optional<ColumnType> parse_struct(std::string_view fields, int depth) {
  const auto object = base::Json::parse(fields, nullptr, false);
  if (!object.is_object() || object.empty()) return std::nullopt;
  ColumnType type = ColumnType::of(Storage::Struct);
  for (const auto& [name, spelling] : object.items()) {
    const auto child = spelling.is_string() ? parse_type(spelling.get<std::string>(), true, depth + 1) : std::nullopt;
    if (!child) return std::nullopt;
    type.children.push_back({name, *child});
  }
  return type;
}

std::optional<ColumnType> parse_type(std::string_view text, bool stored, int depth) {
  if (depth > kDeepestType || text.size() > kLongestTypeName) return std::nullopt;
  text = base::trim(text);
  if (const Field* named = base::find_by(named_types(), &Field::name, text)) return named->type;
  if (const auto inside = between(text, "list<", '>')) {
    const auto element = parse_type(*inside, stored, depth + 1);
    return element ? std::optional(ColumnType::list_of(*element)) : std::nullopt;
  }
  if (const auto inside = between(text, "struct<", '>'); inside && stored) return parse_struct(*inside, depth);
  if (const auto inside = between(text, "sql<", '>'); inside && stored) {
    ColumnType type = ColumnType::of(Storage::Opaque);
    type.sql = *inside;
    return type;
  }
  return parse_sized(text);
}

}  // namespace

Type Type::list_of(const Type& element) {
  Type type(Kind::List);
  type.children.push_back(element);
  return type;
}

std::string Type::name() const {
  static constexpr std::array kNames = {"bool",  "int",       "uint",     "double", "string",
                                        "bytes", "timestamp", "duration", "date"};
  if (kind == Kind::Decimal) return fmt::format("decimal of scale {}", size);
  if (kind == Kind::List) return fmt::format("list<{}>", element().name());
  if (kind == Kind::Embedding) return fmt::format("embedding of {}", size);
  return kNames.at(static_cast<std::size_t>(kind));
}

bool sorts_before(const Value& left, const Value& right) {
  return std::visit(
      [&]<class T>(const T& value) {
        if constexpr (std::is_same_v<T, std::vector<Value>>) {
          return false;
        } else if constexpr (std::is_same_v<T, double>) {
          return !std::isnan(value) && (std::isnan(std::get<T>(right.data)) || value < std::get<T>(right.data));
        } else {
          return value < std::get<T>(right.data);
        }
      },
      left.data);
}

ColumnType ColumnType::of(Storage storage, int width, int scale) {
  return {.storage = storage, .width = width, .scale = scale};
}

ColumnType ColumnType::list_of(const ColumnType& element) {
  return {.storage = Storage::List, .children = {{"", element}}};
}

ColumnType ColumnType::holding(const Type& type) {
  switch (type.kind) {
    case Kind::Bool: return of(Storage::Bool);
    case Kind::Uint: return of(Storage::Uint, 64);
    case Kind::Double: return of(Storage::Float, 64);
    case Kind::String: return of(Storage::Utf8);
    case Kind::Bytes: return of(Storage::Binary);
    case Kind::List: return list_of(holding(type.element()));
    case Kind::Embedding: return of(Storage::Embedding, type.size);
    default: return of(Storage::Int, 64);
  }
}

std::optional<ColumnType> ColumnType::parse(std::string_view text) { return parse_type(text, false, 0); }

std::optional<ColumnType> ColumnType::parse_stored(std::string_view text) { return parse_type(text, true, 0); }

bool ColumnType::operator==(const ColumnType& other) const = default;

const ColumnType& ColumnType::element() const { return children.front().type; }

std::string ColumnType::name() const {
  switch (storage) {
    case Storage::Decimal: return fmt::format("decimal({},{})", width, scale);
    case Storage::List: return fmt::format("list<{}>", element().name());
    case Storage::Embedding: return fmt::format("fixed_size_list<float32, {}>", width);
    case Storage::Opaque: return fmt::format("sql<{}>", sql);
    case Storage::Struct: {
      base::Json fields = base::Json::object();
      for (const Field& field : children) fields[field.name] = field.type.name();
      return fmt::format("struct<{}>", base::compact(fields));
    }
    default: return base::find_by(named_types(), &Field::type, *this)->name;
  }
}

std::string ColumnType::arrow_name() const {
  const auto unit = [&] { return scale == 6 ? "µs" : kUnits.at(scale / 3); };
  switch (storage) {
    case Storage::Bool: return "Boolean";
    case Storage::Int: return fmt::format("Int{}", width);
    case Storage::Uint: return fmt::format("UInt{}", width);
    case Storage::Float: return fmt::format("Float{}", width);
    case Storage::Utf8: return "Utf8";
    case Storage::LargeUtf8: return "LargeUtf8";
    case Storage::Binary: return "Binary";
    case Storage::Timestamp: return fmt::format("Timestamp({}, \"UTC\")", unit());
    case Storage::Duration: return fmt::format("Duration({})", unit());
    case Storage::Date: return "Date32";
    case Storage::Decimal: return fmt::format("Decimal128({}, {})", width, scale);
    case Storage::List: return fmt::format("List({})", element().arrow_name());
    case Storage::Embedding: return fmt::format("FixedSizeList({} x Float32)", width);
    case Storage::Opaque: return sql;
    case Storage::Struct: break;
  }
  std::vector<std::string> fields;
  fields.reserve(children.size());
  for (const Field& field : children) fields.push_back(fmt::format("\"{}\": {}", field.name, field.type.arrow_name()));
  return fmt::format("Struct({})", fmt::join(fields, ", "));
}

ColumnType ColumnType::as_stored() const {
  ColumnType type = *this;
  if (storage == Storage::Timestamp) type.scale = std::max(scale, 6);
  for (Field& child : type.children) child.type = child.type.as_stored();
  return type;
}

std::optional<Type> ColumnType::rule_type() const {
  switch (storage) {
    case Storage::Bool: return Kind::Bool;
    case Storage::Int: return Kind::Int;
    case Storage::Uint: return Kind::Uint;
    case Storage::Float: return Kind::Double;
    case Storage::Utf8:
    case Storage::LargeUtf8: return Kind::String;
    case Storage::Binary: return Kind::Bytes;
    case Storage::Timestamp: return Kind::Timestamp;
    case Storage::Duration: return Kind::Duration;
    case Storage::Date: return Kind::Date;
    case Storage::Decimal: return width <= kDecimalDigits ? std::optional(Type(Kind::Decimal, scale)) : std::nullopt;
    case Storage::Embedding: return Type(Kind::Embedding, width);
    case Storage::List: {
      const auto inner = element().rule_type();
      return inner ? std::optional(Type::list_of(*inner)) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

const Field* find_column(const Schema& schema, std::string_view name) {
  if (const Field* exact = base::find_by(schema, &Field::name, name)) return exact;
  const std::string wanted = base::lower(name);
  for (const Field& field : schema) {
    if (field.name.size() == name.size() && base::lower(field.name) == wanted) return &field;
  }
  return nullptr;
}

std::string type_name_help(std::string_view text) {
  static const std::map<std::string, std::string> kHabits = {
      {"int", "int64"},    {"integer", "int64"}, {"bigint", "int64"},   {"long", "int64"},
      {"varchar", "utf8"}, {"text", "utf8"},     {"str", "utf8"},       {"float", "float64"},
      {"real", "float64"}, {"uint", "uint64"},   {"number", "float64"}, {"datetime", "timestamp"}};
  if (const auto habit = kHabits.find(base::lower(base::trim(text))); habit != kHabits.end()) {
    return fmt::format("did you mean `{}`?", habit->second);
  }
  if (text.find("decimal(") != std::string_view::npos && !text.ends_with(')')) {
    return "inside `{…}`, YAML ends a value at a comma; put quotes around the type: \"decimal(10,2)\"";
  }
  const std::string near = base::suggestion(text, base::pluck(named_types(), &Field::name));
  return near.empty() ? "types are such as bool, int64, float64, utf8, date32, timestamp, decimal(10,2), list<utf8>"
                      : near;
}

}  // namespace stipule::cel
