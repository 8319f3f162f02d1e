#include "spark/input_schema.hpp"

#include <set>

#include "base/json.hpp"
#include "base/strings.hpp"
#include "engine/table/schema_mapping.hpp"

namespace stipule::spark {
namespace {

using base::Json;
using cel::ColumnKind;
using cel::ColumnType;

constexpr std::string_view kNoZone = "timestamp_ntz";

ColumnType type_from_json(const Json& type) {
  static const std::map<std::string, std::string, std::less<>> kNames = {
      {"byte", "int8"}, {"short", "int16"}, {"integer", "int32"}, {"long", "int64"}, {"float", "float32"}};
  const std::string name = type.is_string() ? type.get<std::string>() : type.at("type").get<std::string>();
  if (name == "array") return ColumnType::list_of(type_from_json(type.at("elementType")));
  if (name == "map")
    return ColumnType::map_of(type_from_json(type.at("keyType")), type_from_json(type.at("valueType")));
  if (name == "struct") {
    ColumnType struct_type = ColumnType::of(ColumnKind::Struct);
    for (const Json& field : type.at("fields"))
      struct_type.children.push_back({field.at("name"), type_from_json(field.at("type"))});
    return struct_type;
  }
  if (name.starts_with("interval ") && name.find("year") == std::string::npos &&
      name.find("month") == std::string::npos)
    return ColumnType::of(ColumnKind::Duration, 0, 6);
  const auto known = kNames.find(name);
  return ColumnType::parse(known == kNames.end() ? name : known->second)
      .value_or(ColumnType{.kind = ColumnKind::Opaque, .sql = name});
}

bool is_integer_type(const ColumnType& type) {
  return base::is_any_of(type.kind, ColumnKind::Int, ColumnKind::Uint) ||
         (type.kind == ColumnKind::Decimal && type.scale == 0);
}

class InputConversion {
 public:
  explicit InputConversion(const cel::Field& column) : column_(column) {}

  bool may_fail = false;

  [[nodiscard]] std::string convert(const std::string& sql, const Json& input, const ColumnType& to) {
    const ColumnType from = type_from_json(input);
    const std::string name = stored_type(to);
    if (input == "void") return cast("NULL", name);
    if (from.kind == ColumnKind::List && to.kind == ColumnKind::Embedding) {
      const std::string floats = convert(sql, input, ColumnType::list_of(ColumnType::of(ColumnKind::Float, 32)));
      return checked(sql, fmt::format("array_size({}) = {}", sql, to.width), floats);
    }
    if (from.kind == ColumnKind::List && to.kind == ColumnKind::List) {
      const std::string element = "_stipule_e";
      const std::string converted = convert(element, input.at("elementType"), to.element());
      return converted == element ? sql : fmt::format("transform({}, {} -> {})", sql, element, converted);
    }
    if (from.kind == ColumnKind::Struct && to.kind == ColumnKind::Struct) return members(sql, input.at("fields"), to);
    if (from.kind == ColumnKind::Map && to.kind == ColumnKind::Map) {
      const auto part = [&](const char* function, const char* key, const ColumnType& type) {
        return convert(fmt::format("{}({})", function, sql), {{"type", "array"}, {"elementType", input.at(key)}},
                       ColumnType::list_of(type));
      };
      return fmt::format("map_from_arrays({}, {})", part("map_keys", "keyType", to.key()),
                         part("map_values", "valueType", to.value()));
    }
    if (to.is_zoneless && !from.is_zoneless) refuse(from);
    if (from.kind == to.kind && base::is_any_of(to.kind, ColumnKind::Timestamp, ColumnKind::Duration))
      return time(sql, input, to);
    if (engine::is_readable_as(from, to)) return stored_type(from) == name ? sql : cast(sql, name);
    if (!is_integer_type(from) || !is_integer_type(to)) refuse(from);
    const std::string narrowed = fmt::format("try_cast({} AS {})", sql, name);
    const std::string past = decimal_literal(static_cast<__int128>(1) << std::min(to.width, 64), 0);
    return checked(
        sql, to.kind == ColumnKind::Uint ? fmt::format("{0} >= 0 AND {0} < {1}", sql, past) : narrowed + " IS NOT NULL",
        narrowed);
  }

 private:
  [[noreturn]] void refuse(const ColumnType& from) const {
    fail_input("column `{}` holds {}, and the contract stores it as {}; cast it first", base::excerpt(column_.name),
               base::excerpt(from.name()), base::excerpt(column_.type.name()));
  }

  [[nodiscard]] std::string checked(const std::string& sql, const std::string& fits, const std::string& value) {
    may_fail = true;
    const std::string message = fmt::format("column `{}` is {} in the contract, which cannot hold one of its values",
                                            column_.name, column_.type.name());
    return fmt::format("CASE WHEN {} IS NULL OR {} THEN {} ELSE raise_error({}) END", sql, fits, value,
                       text_literal(message));
  }

  [[nodiscard]] std::string members(const std::string& sql, const Json& fields, const ColumnType& to) {
    return struct_of(sql, to, [&](const cel::Field& member) {
      const auto input =
          std::ranges::find(fields, member.name, [](const Json& field) { return field.at("name").get<std::string>(); });
      if (input == fields.end())
        fail_input("column `{}` has no field `{}`", base::excerpt(column_.name), base::excerpt(member.name));
      return convert(sql + "." + quote_name(member.name), input->at("type"), member.type);
    });
  }

  [[nodiscard]] std::string time(const std::string& sql, const Json& input, const ColumnType& to) {
    if (input == (to.is_zoneless ? kNoZone : "timestamp") && to.scale < 9) return sql;
    // A time with no zone is in UTC, whatever the session's zone is.
    std::string micros = input == "timestamp"
                             ? fmt::format("unix_micros({})", sql)
                             : micros_of_interval(input == kNoZone ? fmt::format("{} - {}", sql, kZonelessEpoch) : sql);
    if (to.kind == ColumnKind::Timestamp && to.scale < 9) return fmt::format("timestamp_micros({})", micros);
    if (to.scale == 6) return micros;
    const std::int64_t factor = cel::power_of_ten(std::abs(to.scale - 6));
    if (to.scale < 6)
      return checked(sql, fmt::format("{} % {}L = 0L", micros, factor), fmt::format("{} div {}L", micros, factor));
    const std::string nanos = fmt::format("try_multiply({}, {}L)", micros, factor);
    return checked(sql, nanos + " IS NOT NULL", nanos);
  }

  const cel::Field& column_;
};

std::vector<DataFrameColumn> match_columns(const Json& fields, const cel::Schema& wanted, bool ignore_extra) {
  std::map<std::string, const Json*> input;
  StringList extra;
  for (const Json& field : fields) {
    const std::string name = field.at("name");
    if (!input.emplace(base::lower(name), &field).second)
      fail_input("the input has two columns named `{}` (letter case aside)", base::excerpt(name));
    if (cel::find_column(wanted, name) == nullptr) extra.push_back(base::excerpt(name));
  }
  std::vector<DataFrameColumn> columns;
  for (const cel::Field& column : wanted) {
    const auto found = input.find(base::lower(column.name));
    if (found == input.end())
      fail_input("the input has no column `{}`{}", base::excerpt(column.name),
                 base::suggestion_clause(column.name, extra));
    const Json& field = *found->second;
    if (base::compact_json(field).find("\"__COLLATIONS\"") != std::string::npos)
      throw UnsupportedOnSpark(
          fmt::format("column `{}` has a collation, and rules compare code points", base::excerpt(column.name)));
    // The type of a VARCHAR is there too, but its values are not padded.
    const std::string declared = field.value("metadata", Json::object()).value("__CHAR_VARCHAR_TYPE_STRING", "");
    for (std::size_t at = declared.find("char("); at != std::string::npos; at = declared.find("char(", at + 1)) {
      if (!std::string_view(declared).substr(0, at).ends_with("var"))
        throw UnsupportedOnSpark(fmt::format("column `{}` is a CHAR, which Spark pads to compare; cast it to STRING",
                                             base::excerpt(column.name)));
    }
    const std::string sql = "t." + quote_name(field.at("name").get<std::string>());
    // No rule reads a column that Spark has no type for.
    InputConversion conversion(column);
    const std::string stored =
        has_spark_type(column.type) ? conversion.convert(sql, field.at("type"), column.type) : "";
    columns.push_back({field.at("name"), stored, conversion.may_fail});
  }
  if (!extra.empty() && !ignore_extra)
    fail_input("the contract's row schema has no column `{}`; `ignore_extra` leaves out such columns",
               fmt::join(extra, "`, `"));
  return columns;
}

}  // namespace

std::vector<DataFrameColumn> dataframe_columns(const std::string& schema, const cel::Schema& wanted,
                                               bool ignore_extra) {
  try {
    return match_columns(Json::parse(schema).at("fields"), wanted, ignore_extra);
  } catch (const Json::exception& error) {
    fail_input("that is not a DataFrame's schema in Spark's JSON: {}", base::excerpt(error.what()));
  }
}

}  // namespace stipule::spark
