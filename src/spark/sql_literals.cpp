#include "spark/sql_literals.hpp"

#include <cmath>
#include <map>

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "text/parse_value.hpp"

namespace stipule::spark {
namespace {

using cel::ColumnKind;
using cel::ColumnType;
using cel::TypeKind;

constexpr std::size_t kLongestPasted = 400;
// Spark keeps six digits after the point of a product, so no more than this many can stand before it.
constexpr int kMostProductDigits = 32;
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

std::string each_element(const std::string& sql, const std::function<std::string(const std::string&)>& convert) {
  const std::string element = "_stipule_e";
  const std::string converted = convert(element);
  return converted == element ? sql : fmt::format("transform({}, {} -> {})", sql, element, converted);
}

std::string in_whole_units(const std::string& micros, int scale) {
  return scale < 6 ? rescale(rescale(micros, 6, scale), scale, 6) : micros;
}

void require_exposable(const ColumnType& type) {
  if (type.contains([](const ColumnType& part) { return part.kind == ColumnKind::Timestamp && part.scale == 9; }))
    throw UnsupportedOnSpark("Spark has no timestamps in nanoseconds; expose it as `timestamp`");
  require_spark_type(type);
}

std::string interval_of_micros(const std::string& micros) {
  return fmt::format("(make_dt_interval(0, 0, 0, 0.000001BD) * {})", micros);
}

// A cast would go through the session's zone.
std::string timestamp_of_micros(const std::string& micros, const ColumnType& type) {
  return type.is_zoneless ? fmt::format("({} + {})", kZonelessEpoch, interval_of_micros(micros))
                          : fmt::format("timestamp_micros({})", micros);
}

std::string unscaled_digits(const std::string& sql, const ColumnType& type) {
  const std::string unscaled = rule_value_type(TypeKind::Decimal);
  if (type.scale == 0) return cast(sql, unscaled);
  const auto shifted = [&](const std::string& part) {
    return try_cast(fmt::format("try_multiply({}, {}BD)", part, cel::power_of_ten<cel::Int128>(type.scale)), unscaled);
  };
  if (type.width <= kMostProductDigits) return shifted(sql);
  if (type.scale >= kMostProductDigits)
    throw UnsupportedOnSpark(fmt::format("Spark would round a calculation on {}", type.name()));
  return let_bind(sql, [&](const std::string& value) {
    return fmt::format("try_add({}, {})", shifted(fmt::format("if({0} < 0BD, ceil({0}), floor({0}))", value)),
                       shifted(fmt::format("({} % 1BD)", value)));
  });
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
  require_spark_type(ColumnType::widest(type));
  if (value.is_null()) return cast("NULL", rule_value_type(type));
  switch (type.kind) {
    case TypeKind::Bool: return value.is_true() ? "true" : "false";
    case TypeKind::Uint: return cast(decimal_literal(std::get<std::uint64_t>(value.data), 0), rule_value_type(type));
    case TypeKind::Decimal: return cast(decimal_literal(value.unscaled(), 0), rule_value_type(type));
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
      return cast(decimal_literal(text::parse_decimal(*text, cel::kMaxDecimalDigits, type.scale).value(), type.scale),
                  name);
    case ColumnKind::Float: return cast(double_literal(text::parse_double(*text).value()), name);
    case ColumnKind::Date: return fmt::format("date_from_unix_date({})", text::parse_date(*text).value());
    case ColumnKind::Duration: return fmt::format("{}L", duration_of(*text, type.scale));
    case ColumnKind::Timestamp: {
      const text::Instant instant = text::parse_timestamp(*text).value();
      if (type.scale < 9) return timestamp_of_micros(fmt::format("{}L", instant.micros), type);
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
  return !type.contains([](const ColumnType& part) {
    return base::is_any_of(part.kind, ColumnKind::Opaque, ColumnKind::Uuid, ColumnKind::Time);
  });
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
    case ColumnKind::LargeUtf8:
    case ColumnKind::Json: return "STRING";
    case ColumnKind::Binary: return "BINARY";
    case ColumnKind::Timestamp:
      return type.scale == 9 ? "BIGINT" : type.is_zoneless ? "TIMESTAMP_NTZ" : "TIMESTAMP_LTZ";
    case ColumnKind::Duration: return "BIGINT";
    case ColumnKind::Date: return "DATE";
    case ColumnKind::Decimal: return fmt::format("DECIMAL({},{})", type.width, type.scale);
    case ColumnKind::List: return fmt::format("ARRAY<{}>", stored_type(type.element()));
    case ColumnKind::Embedding: return "ARRAY<FLOAT>";
    case ColumnKind::Map: return fmt::format("MAP<{}, {}>", stored_type(type.key()), stored_type(type.value()));
    case ColumnKind::Uuid:
    case ColumnKind::Time: throw UnsupportedOnSpark(fmt::format("Spark has no type for {}", base::upper(type.name())));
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

std::string micros_of_interval(const std::string& sql) {
  return cast(cast(cast(sql, "INTERVAL DAY TO SECOND"), "DECIMAL(19,6)") + " * 1000000BD", "BIGINT");
}

std::string widen(const std::string& sql, const ColumnType& type) {
  require_spark_type(type);
  switch (type.kind) {
    case ColumnKind::Int: return type.width == 64 ? sql : cast(sql, "BIGINT");
    case ColumnKind::Uint: return type.width == 64 ? sql : cast(sql, rule_value_type(TypeKind::Uint));
    case ColumnKind::Float: return type.width == 64 ? sql : cast(sql, "DOUBLE");
    case ColumnKind::Date: return cast(fmt::format("unix_date({})", sql), "BIGINT");
    case ColumnKind::Decimal: return unscaled_digits(sql, type);
    case ColumnKind::Timestamp:
      if (type.scale == 9) return rescale(sql, 9, 6);
      return type.is_zoneless ? micros_of_interval(fmt::format("{} - {}", sql, kZonelessEpoch))
                              : fmt::format("unix_micros({})", sql);

    case ColumnKind::Duration: return rescale(sql, type.scale, 6);
    case ColumnKind::List:
      return each_element(sql, [&](const std::string& element) { return widen(element, type.element()); });
    default: return sql;
  }
}

std::string narrow(const std::string& sql, const ColumnType& type, cel::ValueForm form) {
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
      // A product would be rounded to six places.
      return try_cast(fmt::format("concat({}, 'E-{}')", cast(sql, "STRING"), type.scale), name);
    case ColumnKind::Timestamp: return timestamp_of_micros(in_whole_units(sql, type.scale), type);
    case ColumnKind::Duration:
      return form == cel::ValueForm::Exposed ? interval_of_micros(in_whole_units(sql, type.scale))
                                             : rescale(sql, 6, type.scale);
    case ColumnKind::Json:
      throw UnsupportedOnSpark("Spark cannot check that a transform gives valid JSON; expose it as `utf8`");
    case ColumnKind::Embedding:
      return let_bind(sql, [&](const std::string& list) {
        return case_when(fmt::format("array_size({}) = {}", list, type.width), list);
      });
    case ColumnKind::List:
      return each_element(sql, [&](const std::string& element) { return narrow(element, type.element(), form); });
    default: return sql;
  }
}

std::string struct_of(const std::string& sql, const ColumnType& type,
                      const std::function<std::string(const cel::Field&)>& field_sql) {
  StringList pairs;
  for (const cel::Field& field : type.children) pairs.push_back(text_literal(field.name) + ", " + field_sql(field));
  return case_when(sql + " IS NOT NULL", fmt::format("named_struct({})", fmt::join(pairs, ", ")));
}

std::string convert_stored(const std::string& sql, const ColumnType& stored, const ColumnType& declared,
                           cel::ValueForm form) {
  if (form == cel::ValueForm::Exposed) require_exposable(declared);
  if (stored == declared &&
      (form == cel::ValueForm::Stored || cel::stored_sql_type(stored) == cel::exposed_sql_type(declared)))
    return sql;
  const auto each = [&](const std::string& list, const ColumnType& from, const ColumnType& to) {
    return each_element(list, [&](const std::string& element) { return convert_stored(element, from, to, form); });
  };
  if (declared.kind == ColumnKind::List) return each(sql, stored.element(), declared.element());
  if (declared.kind == ColumnKind::Map) {
    return fmt::format("map_from_arrays({}, {})", each(fmt::format("map_keys({})", sql), stored.key(), declared.key()),
                       each(fmt::format("map_values({})", sql), stored.value(), declared.value()));
  }
  if (declared.kind == ColumnKind::Struct) {
    return struct_of(sql, declared, [&](const cel::Field& field) {
      const cel::Field& source = *cel::find_column(stored.children, field.name);
      return convert_stored(fmt::format("({}).{}", sql, quote_name(source.name)), source.type, field.type, form);
    });
  }
  if (declared.is_number() && declared.width >= stored.width) return cast(sql, stored_type(declared));
  std::string narrowed = narrow(widen(sql, stored), declared, form);
  if (!base::is_any_of(declared.kind, ColumnKind::Int, ColumnKind::Uint, ColumnKind::Decimal)) return narrowed;
  return fmt::format("if({0} <=> {1}, {0}, raise_error('{2}`{3}`'))", narrowed, sql, cel::kOutOfRangeMessage,
                     declared.name());
}

std::string floor_divide(const std::string& sql, std::int64_t unit) {
  return let_bind(sql, [&](const std::string& value) {
    return fmt::format("({0} div {1}L - if({0} % {1}L < 0L, 1L, 0L))", value, unit);
  });
}

}  // namespace stipule::spark
