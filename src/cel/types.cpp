#include "cel/types.hpp"

#include <array>
#include <cmath>
#include <map>

#include "base/json.hpp"
#include "base/strings.hpp"
#include "text/parse_value.hpp"

namespace stipule::cel {
namespace {

constexpr std::size_t kMaxTypeNameBytes = 65536;
constexpr int kMaxTypeDepth = 16;
constexpr int kMaxEmbeddingDimension = 99'999;
constexpr std::array kUnits = {"s", "ms", "us", "ns"};

// A type is printed by the first name that it has here.
const Schema& named_types() {
  static const Schema types = [] {
    using enum ColumnKind;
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

std::optional<std::string_view> enclosed_text(std::string_view text, std::string_view open, char close) {
  if (!text.starts_with(open) || !text.ends_with(close)) return std::nullopt;
  return text.substr(open.size(), text.size() - open.size() - 1);
}

std::optional<int> parse_bounded_int(std::string_view text, int min, int max) {
  const auto number = text::parse_int(base::trim(text));
  if (!number || *number < min || *number > max) return std::nullopt;
  return static_cast<int>(*number);
}

std::optional<ColumnType> parse_sized(std::string_view text) {
  if (const auto inside = enclosed_text(text, "decimal(", ')')) {
    const auto parts = base::split(*inside, ',');
    const auto precision = parse_bounded_int(parts[0], 1, 38);
    const auto scale = parts.size() == 2 && precision ? parse_bounded_int(parts[1], 0, *precision) : std::nullopt;
    if (precision && scale) return ColumnType::of(ColumnKind::Decimal, *precision, *scale);
  }
  if (const auto inside = enclosed_text(text, "fixed_size_list<", '>')) {
    const auto parts = base::split(*inside, ',');
    const auto dimension = parts.size() == 2 ? parse_bounded_int(parts[1], 1, kMaxEmbeddingDimension) : std::nullopt;
    if (dimension && base::trim(parts[0]) == "float32") return ColumnType::of(ColumnKind::Embedding, *dimension);
  }
  return std::nullopt;
}

std::optional<ColumnType> parse_type(std::string_view text, bool stored, int depth);

// Field names may hold anything, so they are written as JSON.
std::optional<ColumnType> parse_struct(std::string_view fields, int depth) {
  const auto object = base::Json::parse(fields, nullptr, false);
  if (!object.is_object() || object.empty()) return std::nullopt;
  ColumnType type = ColumnType::of(ColumnKind::Struct);
  for (const auto& [name, type_name] : object.items()) {
    const auto child = type_name.is_string() ? parse_type(type_name.get<std::string>(), true, depth + 1) : std::nullopt;
    if (!child) return std::nullopt;
    type.children.push_back({name, *child});
  }
  return type;
}

std::optional<ColumnType> parse_type(std::string_view text, bool stored, int depth) {
  if (depth > kMaxTypeDepth || text.size() > kMaxTypeNameBytes) return std::nullopt;
  text = base::trim(text);
  if (const Field* named = base::find_by(named_types(), &Field::name, text)) return named->type;
  if (const auto inside = enclosed_text(text, "list<", '>')) {
    const auto element = parse_type(*inside, stored, depth + 1);
    return element ? std::optional(ColumnType::list_of(*element)) : std::nullopt;
  }
  if (const auto inside = enclosed_text(text, "struct<", '>'); inside && stored) return parse_struct(*inside, depth);
  if (const auto inside = enclosed_text(text, "sql<", '>'); inside && stored) {
    ColumnType type = ColumnType::of(ColumnKind::Opaque);
    type.sql = *inside;
    return type;
  }
  return parse_sized(text);
}

}  // namespace

Type Type::list_of(const Type& element) {
  Type type(TypeKind::List);
  type.children.push_back(element);
  return type;
}

std::string Type::name() const {
  static constexpr std::array kNames = {"bool",  "int",       "uint",     "double", "string",
                                        "bytes", "timestamp", "duration", "date"};
  if (kind == TypeKind::Decimal) return fmt::format("decimal of scale {}", size);
  if (kind == TypeKind::List) return fmt::format("list<{}>", element().name());
  if (kind == TypeKind::Embedding) return fmt::format("embedding of {}", size);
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

ColumnType ColumnType::of(ColumnKind kind, int width, int scale) {
  return {.kind = kind, .width = width, .scale = scale};
}

ColumnType ColumnType::list_of(const ColumnType& element) {
  return {.kind = ColumnKind::List, .children = {{"", element}}};
}

ColumnType ColumnType::for_rule_type(const Type& type) {
  switch (type.kind) {
    case TypeKind::Bool: return of(ColumnKind::Bool);
    case TypeKind::Uint: return of(ColumnKind::Uint, 64);
    case TypeKind::Double: return of(ColumnKind::Float, 64);
    case TypeKind::String: return of(ColumnKind::Utf8);
    case TypeKind::Bytes: return of(ColumnKind::Binary);
    case TypeKind::List: return list_of(for_rule_type(type.element()));
    case TypeKind::Embedding: return of(ColumnKind::Embedding, type.size);
    default: return of(ColumnKind::Int, 64);
  }
}

std::optional<ColumnType> ColumnType::parse(std::string_view text) { return parse_type(text, false, 0); }

std::optional<ColumnType> ColumnType::parse_stored(std::string_view text) { return parse_type(text, true, 0); }

bool ColumnType::operator==(const ColumnType& other) const = default;

const ColumnType& ColumnType::element() const { return children.front().type; }

std::string ColumnType::name() const {
  switch (kind) {
    case ColumnKind::Decimal: return fmt::format("decimal({},{})", width, scale);
    case ColumnKind::List: return fmt::format("list<{}>", element().name());
    case ColumnKind::Embedding: return fmt::format("fixed_size_list<float32, {}>", width);
    case ColumnKind::Opaque: return fmt::format("sql<{}>", sql);
    case ColumnKind::Struct: {
      base::Json fields = base::Json::object();
      for (const Field& field : children) fields[field.name] = field.type.name();
      return fmt::format("struct<{}>", base::compact_json(fields));
    }
    default: return base::find_by(named_types(), &Field::type, *this)->name;
  }
}

std::string ColumnType::arrow_name() const {
  const auto unit = [&] { return scale == 6 ? "µs" : kUnits.at(scale / 3); };
  switch (kind) {
    case ColumnKind::Bool: return "Boolean";
    case ColumnKind::Int: return fmt::format("Int{}", width);
    case ColumnKind::Uint: return fmt::format("UInt{}", width);
    case ColumnKind::Float: return fmt::format("Float{}", width);
    case ColumnKind::Utf8: return "Utf8";
    case ColumnKind::LargeUtf8: return "LargeUtf8";
    case ColumnKind::Binary: return "Binary";
    case ColumnKind::Timestamp: return fmt::format("Timestamp({}, \"UTC\")", unit());
    case ColumnKind::Duration: return fmt::format("Duration({})", unit());
    case ColumnKind::Date: return "Date32";
    case ColumnKind::Decimal: return fmt::format("Decimal128({}, {})", width, scale);
    case ColumnKind::List: return fmt::format("List({})", element().arrow_name());
    case ColumnKind::Embedding: return fmt::format("FixedSizeList({} x Float32)", width);
    case ColumnKind::Opaque: return sql;
    case ColumnKind::Struct: break;
  }
  std::vector<std::string> fields;
  fields.reserve(children.size());
  for (const Field& field : children) fields.push_back(fmt::format("\"{}\": {}", field.name, field.type.arrow_name()));
  return fmt::format("Struct({})", fmt::join(fields, ", "));
}

ColumnType ColumnType::as_stored() const {
  ColumnType type = *this;
  if (kind == ColumnKind::Timestamp) type.scale = std::max(scale, 6);
  for (Field& child : type.children) child.type = child.type.as_stored();
  return type;
}

std::optional<Type> ColumnType::rule_type() const {
  switch (kind) {
    case ColumnKind::Bool: return TypeKind::Bool;
    case ColumnKind::Int: return TypeKind::Int;
    case ColumnKind::Uint: return TypeKind::Uint;
    case ColumnKind::Float: return TypeKind::Double;
    case ColumnKind::Utf8:
    case ColumnKind::LargeUtf8: return TypeKind::String;
    case ColumnKind::Binary: return TypeKind::Bytes;
    case ColumnKind::Timestamp: return TypeKind::Timestamp;
    case ColumnKind::Duration: return TypeKind::Duration;
    case ColumnKind::Date: return TypeKind::Date;
    case ColumnKind::Decimal:
      return width <= kMaxDecimalDigits ? std::optional(Type(TypeKind::Decimal, scale)) : std::nullopt;
    case ColumnKind::Embedding: return Type(TypeKind::Embedding, width);
    case ColumnKind::List: {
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
  static const std::map<std::string, std::string> kSqlAliases = {
      {"int", "int64"},    {"integer", "int64"}, {"bigint", "int64"},   {"long", "int64"},
      {"varchar", "utf8"}, {"text", "utf8"},     {"str", "utf8"},       {"float", "float64"},
      {"real", "float64"}, {"uint", "uint64"},   {"number", "float64"}, {"datetime", "timestamp"}};
  if (const auto alias = kSqlAliases.find(base::lower(base::trim(text))); alias != kSqlAliases.end()) {
    return fmt::format("did you mean `{}`?", alias->second);
  }
  if (text.find("decimal(") != std::string_view::npos && !text.ends_with(')')) {
    return "inside `{…}`, YAML ends a value at a comma; put quotes around the type: \"decimal(10,2)\"";
  }
  const std::string suggestion = base::suggestion(text, base::pluck(named_types(), &Field::name));
  return suggestion.empty()
             ? "types are such as bool, int64, float64, utf8, date32, timestamp, decimal(10,2), list<utf8>"
             : suggestion;
}

}  // namespace stipule::cel
