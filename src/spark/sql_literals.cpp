#include "spark/sql_literals.hpp"

#include <cmath>
#include <map>

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "cel/sql_writer.hpp"
#include "text/parse_value.hpp"

namespace stipule::spark {
namespace {

using cel::ColumnKind;
using cel::ColumnType;
using cel::TypeKind;

constexpr std::size_t kLongestPasted = 400;
constexpr int kMostDigits = 38;
// A double of this size or more rounds to a float's infinity.
constexpr double kPastFloats = 0x1.ffffffp127;

std::string bytes_literal(std::string_view bytes) { return fmt::format("X'{}'", base::hex(bytes)); }

std::string try_cast(std::string_view sql, std::string_view type) {
  return fmt::format("try_cast({} AS {})", sql, type);
}

std::string rescale(const std::string& sql, int from, int to) {
  if (from == to) return sql;
  const std::int64_t factor = cel::power_of_ten(std::abs(from - to));
  return from < to ? fmt::format("try_multiply({} - 0L, {}L)", sql, factor) : floor_divide(sql, factor);
}

std::string each_element(const std::string& sql, const ColumnType& list,
                         std::string (*convert)(const std::string&, const ColumnType&)) {
  const std::string element = "_stipule_e";
  const std::string converted = convert(element, list.element());
  return converted == element ? sql : fmt::format("transform({}, {} -> {})", sql, element, converted);
}

std::string in_whole_units(const std::string& micros, int scale) {
  return scale < 6 ? rescale(rescale(micros, 6, scale), scale, 6) : micros;
}

ColumnType innermost(const ColumnType& type) {
  return type.kind == ColumnKind::List ? innermost(type.element()) : type;
}

void require_exposable(const ColumnType& type) {
  if (innermost(type) == ColumnType::of(ColumnKind::Timestamp, 0, 9))
    throw UnsupportedOnSpark("Spark has no timestamps in nanoseconds; expose it as `timestamp`");
}

std::int64_t duration_of(const std::string& text, int scale) {
  if (const auto units = text::parse_int(text)) return *units;
  return text::parse_duration_nanos(text).value() / cel::power_of_ten(9 - scale);
}

}  // namespace

std::string quote_name(std::string_view name) {
  // Spark replaces these before it parses, and has no escape for them.
  if (name.find("${") != std::string_view::npos)
    throw UnsupportedOnSpark(fmt::format("Spark would take the name `{}` for a variable", base::excerpt(name)));
  std::string sql = "`";
  for (const char c : name) sql.append(c == '`' ? 2 : 1, c);
  return sql + '`';
}

std::string text_literal(std::string_view text) {
  const auto is_special = [](char c) { return base::is_control(c) || base::is_any_of(c, '\'', '\\', '$'); };
  const bool is_plain = base::is_utf8(text) && std::ranges::none_of(text, is_special);
  return is_plain ? fmt::format("'{}'", text) : cast(bytes_literal(text), "STRING");
}

std::string double_literal(double value) {
  if (std::isnan(value)) return cast("'NaN'", "DOUBLE");
  if (std::isinf(value)) return cast(value < 0 ? "'-Infinity'" : "'Infinity'", "DOUBLE");
  return fmt::format("{}D", value);
}

std::string decimal_literal(__int128 unscaled, int scale) {
  const auto places = static_cast<std::size_t>(scale);
  std::string digits = fmt::format("{:0{}}", unscaled < 0 ? -unscaled : unscaled, places + 1);
  if (scale > 0) digits.insert(digits.size() - places, ".");
  return fmt::format("{}{}BD", unscaled < 0 ? "-" : "", digits);
}

std::string value_literal(const cel::Type& type, const cel::Value& value) {
  if (value.is_null()) return cast("NULL", rule_value_type(type));
  switch (type.kind) {
    case TypeKind::Bool: return value.is_true() ? "true" : "false";
    case TypeKind::Uint: return cast(decimal_literal(std::get<std::uint64_t>(value.data), 0), rule_value_type(type));
    case TypeKind::Double: return double_literal(std::get<double>(value.data));
    case TypeKind::String: return text_literal(value.text());
    case TypeKind::Bytes: return bytes_literal(value.text());
    case TypeKind::List:
    case TypeKind::Embedding: break;
    default: return fmt::format("{}L", value.integer());
  }
  StringList elements;
  for (const cel::Value& each : value.list())
    elements.push_back(value_literal(type.kind == TypeKind::List ? type.element() : TypeKind::Double, each));
  return cast(fmt::format("array({})", fmt::join(elements, ", ")), rule_value_type(type));
}

std::string stored_literal(const ColumnType& type, const std::optional<std::string>& text) {
  const std::string name = stored_type(type);
  if (!text) return cast("NULL", name);
  switch (type.kind) {
    case ColumnKind::Bool: return text::parse_bool(*text).value() ? "true" : "false";
    case ColumnKind::Int:
    case ColumnKind::Uint:
    case ColumnKind::Decimal:
      return cast(decimal_literal(text::parse_decimal(*text, kMostDigits, type.scale).value(), type.scale), name);
    case ColumnKind::Float: return cast(double_literal(text::parse_double(*text).value()), name);
    case ColumnKind::Date: return fmt::format("date_from_unix_date({})", text::parse_date(*text).value());
    case ColumnKind::Duration: return fmt::format("{}L", duration_of(*text, type.scale));
    case ColumnKind::Timestamp: {
      const text::Instant instant = text::parse_timestamp(*text).value();
      if (type.scale < 9) return fmt::format("timestamp_micros({}L)", instant.micros);
      return fmt::format("{}L", (static_cast<__int128>(instant.micros) * 1000) + instant.extra_nanos);
    }
    case ColumnKind::Binary: return bytes_literal(*text);
    default: return text_literal(*text);
  }
}

std::string cast(std::string_view sql, std::string_view type) { return fmt::format("CAST({} AS {})", sql, type); }

std::string case_when(std::string_view condition, std::string_view sql) {
  return fmt::format("CASE WHEN {} THEN {} END", condition, sql);
}

std::string all_of(const StringList& conditions) {
  return conditions.empty() ? "true" : fmt::format("{}", fmt::join(conditions, " AND "));
}

std::string let_bind(const std::string& sql, const std::function<std::string(const std::string&)>& body) {
  if (sql.size() <= kLongestPasted) return body(sql);
  const std::string name = "_stipule_" + base::sha256_hex(sql).substr(0, 16);
  return fmt::format("transform(array({}), {} -> {})[0]", sql, name, body(name));
}

bool has_spark_type(const ColumnType& type) {
  return type.kind != ColumnKind::Opaque && std::ranges::all_of(type.children, has_spark_type, &cel::Field::type);
}

std::string stored_type(const ColumnType& type) {
  static const std::map<int, std::string> kIntegers = {
      {8, "TINYINT"}, {16, "SMALLINT"}, {32, "INT"}, {64, "BIGINT"}, {128, "DECIMAL(20,0)"}};
  switch (type.kind) {
    case ColumnKind::Bool: return "BOOLEAN";
    case ColumnKind::Int: return kIntegers.at(type.width);
    case ColumnKind::Uint: return kIntegers.at(2 * type.width);
    case ColumnKind::Float: return type.width == 32 ? "FLOAT" : "DOUBLE";
    case ColumnKind::Utf8:
    case ColumnKind::LargeUtf8: return "STRING";
    case ColumnKind::Binary: return "BINARY";
    case ColumnKind::Timestamp: return type.scale == 9 ? "BIGINT" : "TIMESTAMP_LTZ";
    case ColumnKind::Duration: return "BIGINT";
    case ColumnKind::Date: return "DATE";
    case ColumnKind::Decimal: return fmt::format("DECIMAL({},{})", type.width, type.scale);
    case ColumnKind::List: return fmt::format("ARRAY<{}>", stored_type(type.element()));
    case ColumnKind::Embedding: return "ARRAY<FLOAT>";
    case ColumnKind::Opaque: throw UnsupportedOnSpark(fmt::format("Spark has no type for {}", base::excerpt(type.sql)));
    case ColumnKind::Struct: break;
  }
  StringList fields;
  for (const cel::Field& field : type.children)
    fields.push_back(quote_name(field.name) + " " + stored_type(field.type));
  return fmt::format("STRUCT<{}>", fmt::join(fields, ", "));
}

void require_spark_type(const ColumnType& type) { std::ignore = stored_type(type); }

std::string rule_value_type(const cel::Type& type) { return stored_type(ColumnType::for_rule_type(type)); }

std::string widen(const std::string& sql, const ColumnType& type) {
  switch (type.kind) {
    case ColumnKind::Int: return type.width == 64 ? sql : cast(sql, "BIGINT");
    case ColumnKind::Uint: return type.width == 64 ? sql : cast(sql, rule_value_type(TypeKind::Uint));
    case ColumnKind::Float: return type.width == 64 ? sql : cast(sql, "DOUBLE");
    case ColumnKind::Date: return cast(fmt::format("unix_date({})", sql), "BIGINT");
    case ColumnKind::Decimal: return try_cast(fmt::format("{} * {}BD", sql, cel::power_of_ten(type.scale)), "BIGINT");
    case ColumnKind::Timestamp: return type.scale == 9 ? rescale(sql, 9, 6) : fmt::format("unix_micros({})", sql);
    case ColumnKind::Duration: return rescale(sql, type.scale, 6);
    case ColumnKind::List: return each_element(sql, type, widen);
    default: return sql;
  }
}

std::string narrow(const std::string& sql, const ColumnType& type) {
  require_exposable(type);
  const std::string name = stored_type(type);
  switch (type.kind) {
    case ColumnKind::Int: return type.width == 64 ? sql : try_cast(sql, name);
    case ColumnKind::Uint:
      if (type.width == 64) return sql;
      return let_bind(sql, [&](const std::string& value) {
        return case_when(fmt::format("{} < {}L", value, std::int64_t{1} << type.width), try_cast(value, name));
      });
    case ColumnKind::Float:
      if (type.width == 64) return sql;
      // Spark takes NaN to be above infinity.
      return let_bind(sql, [&](const std::string& value) {
        return case_when(fmt::format("abs({0}) < {1} OR abs({0}) >= {2}", value, double_literal(kPastFloats),
                                     double_literal(HUGE_VAL)),
                         cast(value, name));
      });
    case ColumnKind::Date: return fmt::format("date_from_unix_date({})", try_cast(sql, "INT"));
    case ColumnKind::Decimal:
      return try_cast(fmt::format("{} * {}", cast(sql, "DECIMAL(19,0)"), decimal_literal(1, type.scale)), name);
    case ColumnKind::Timestamp: return fmt::format("timestamp_micros({})", in_whole_units(sql, type.scale));
    case ColumnKind::Duration:
      return fmt::format("(make_dt_interval(0, 0, 0, 0.000001BD) * {})", in_whole_units(sql, type.scale));
    case ColumnKind::Embedding:
      return let_bind(sql, [&](const std::string& list) {
        return case_when(fmt::format("array_size({}) = {}", list, type.width), list);
      });
    case ColumnKind::List: return each_element(sql, type, narrow);
    default: return sql;
  }
}

std::string expose_stored(const std::string& sql, const ColumnType& stored, const ColumnType& declared) {
  require_exposable(declared);
  if (stored == declared && !base::is_any_of(innermost(declared).kind, ColumnKind::Duration, ColumnKind::Embedding))
    return sql;
  const bool is_number =
      base::is_any_of(declared.kind, ColumnKind::Int, ColumnKind::Uint, ColumnKind::Float, ColumnKind::Decimal);
  if (is_number && declared.width >= stored.width) return cast(sql, stored_type(declared));
  std::string narrowed = narrow(widen(sql, stored), declared);
  if (!base::is_any_of(innermost(declared).kind, ColumnKind::Int, ColumnKind::Uint, ColumnKind::Decimal))
    return narrowed;
  return fmt::format("if({0} <=> {1}, {0}, raise_error('{2}`{3}`'))", narrowed, sql, cel::kOutOfRangeMessage,
                     declared.name());
}

std::string floor_divide(const std::string& sql, std::int64_t unit) {
  return let_bind(sql, [&](const std::string& value) {
    return fmt::format("({0} div {1}L - if({0} % {1}L < 0L, 1L, 0L))", value, unit);
  });
}

}  // namespace stipule::spark
