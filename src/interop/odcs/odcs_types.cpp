// ODCS's types, and the rules that `logicalTypeOptions` gives.
#include "base/clock.hpp"
#include "interop/odcs/odcs.hpp"
#include "text/numbers.hpp"
#include "text/parse_value.hpp"

namespace stipule::interop {
namespace {

using cel::ColumnKind;
using cel::ColumnType;

// A `physicalType` such as `timestamp(9) with time zone`, as `timestamp` and `(9)`.
struct PhysicalType {
  std::string name;
  std::string size;

  explicit PhysicalType(const std::string& written) {
    const std::size_t open = std::min(written.find_first_of("(["), written.size());
    name = base::trim(std::string_view(written).substr(0, open));
    size = written.ends_with("[]") ? "[]" : written.substr(open, written.find_first_of(")]", open) - open + 1);
    std::erase(size, ' ');
  }

  [[nodiscard]] bool is_decimal() const {
    return base::is_any_of(name, "decimal", "numeric", "number", "dec", "bignumeric", "bigdecimal") &&
           size.ends_with(')');
  }
};

// A name has the widest meaning that any database gives it: Snowflake's `REAL` and `INT` are not 32 bits.
std::optional<ColumnType> column_type(PhysicalType physical) {
  static const std::map<std::string, Names> kSpellings = {
      {"utf8", {"varchar", "text", "string", "char", "nvarchar", "uuid"}},
      {"int64", {"bigint", "int8", "int64", "long", "bigserial", "int", "integer", "smallint", "tinyint"}},
      {"int32", {"int4", "serial"}},
      {"int16", {"int2", "smallserial"}},
      {"uint64", {"ubigint", "uint64", "bigint unsigned"}},
      {"float64", {"double", "double precision", "float", "float4", "float8", "float64", "real"}},
      {"decimal(19,4)", {"money", "smallmoney"}},
      {"bool", {"boolean", "bool"}},
      {"date32", {"date"}},
      {"timestamp[ns]", {"timestamp_ns"}},
      {"binary", {"bytea", "binary", "varbinary", "blob"}}};
  std::string& size = physical.size;
  // `int[]` is a list, though `varchar[50]` is text.
  if (size == "[]") return std::nullopt;
  if (physical.is_decimal()) {
    if (size.starts_with("(*")) size.replace(1, 1, "38");
    return ColumnType::parse("decimal" + (base::contains(size, ',') ? size : size.insert(size.size() - 1, ",0")));
  }
  for (const auto& [type, spellings] : kSpellings) {
    if (base::contains(spellings, physical.name)) return ColumnType::parse(type);
  }
  if (!physical.name.starts_with("timestamp") && physical.name.find("datetime") == std::string::npos)
    return std::nullopt;
  return ColumnType::parse(base::is_any_of(size, "(7)", "(8)", "(9)", "[ns]") ? "timestamp[ns]" : "timestamp");
}

// What the logical type and its `format` need beyond the type that was found.
ColumnType widened(const ColumnType& type, const std::string& logical, const Json& property) {
  const Json* options = member(property, "logicalTypeOptions");
  const std::string format = options != nullptr ? scalar_member(*options, "format") : "";
  // Before 3.1, a timestamp had the logical type `date`.
  if (type.kind == ColumnKind::Date && (logical == "timestamp" || format.find_first_of("Hh") != std::string::npos))
    return ColumnType::of(ColumnKind::Timestamp, 0, 6);
  if (type.kind != ColumnKind::Int) return type;
  if (base::is_any_of(format, "i128", "u128")) return ColumnType::of(ColumnKind::Decimal, 38, 0);
  return format == "u64" ? ColumnType::of(ColumnKind::Uint, 64) : type;
}

std::string range_test(const std::string& value, const ColumnType& type, const std::string& format) {
  const auto bits = text::parse_int(format.substr(1));
  if (!bits || !base::is_any_of(format[0], 'i', 'u') || !base::is_any_of(*bits, 8, 16, 32, 64, 128)) return {};
  if (*bits >= type.width) return format[0] == 'u' ? value + " >= 0" : "true";
  const std::int64_t count = std::int64_t{1} << *bits;
  const std::int64_t least = format[0] == 'u' ? 0 : -count / 2;
  return fmt::format("{0} >= {1} && {0} <= {2}", value, least, least + count - 1);
}

std::string bound_test(const std::string& value, const ColumnType& type, const std::string& key, const Json& options) {
  const Json bound = unquoted(options.at(key));
  // Before 3.1, these two were flags on the others.
  if (bound.is_boolean()) return "true";
  const bool is_lower = base::is_any_of(key, "minimum", "exclusiveMinimum");
  const Json* flag = member(options, is_lower ? "exclusiveMinimum" : "exclusiveMaximum");
  const bool is_exclusive = key.starts_with("exclusive") || (flag != nullptr && *flag == true);
  const std::string sign = std::string(is_lower ? ">" : "<") + (is_exclusive ? "" : "=");
  if (type.kind == ColumnKind::Int && bound.is_number_float())
    return fmt::format("double({}) {} {}", value, sign, plain_text(bound));
  const bool is_in_utc = base::is_any_of(scalar_member(options, "defaultTimezone"), "", "UTC", "Etc/UTC");
  if (type.kind == ColumnKind::Timestamp && !is_in_utc) {
    const std::string time = plain_text(bound).substr(std::min<std::size_t>(plain_text(bound).size(), 10));
    if (time.find_first_of("Zz+-") == std::string::npos) return {};
  }
  // Text would be ordered by its letters, which is not what a bound on a date or a number means.
  const std::string literal = type.kind == ColumnKind::Utf8 ? "" : odcs_literal(options.at(key), type);
  return literal.empty() ? "" : fmt::format("{} {} {}", value, sign, literal);
}

// The test is empty if no rule can express the option, and `true` if none is needed.
std::string option_test(const std::string& value, const ColumnType& type, const std::string& key, const Json& options) {
  const Json declared = key == "pattern" ? options.at(key) : unquoted(options.at(key));
  if (base::is_any_of(key, "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"))
    return bound_test(value, type, key, options);
  if (base::is_any_of(key, "minLength", "maxLength", "minItems", "maxItems") && declared.is_number_integer()) {
    if (key.starts_with("min") && declared == 0) return "true";
    return fmt::format("size({}) {} {}", value, key.starts_with("min") ? ">=" : "<=", plain_text(declared));
  }
  if (key == "pattern") return odcs_matches(value, plain_text(declared));
  if (key == "multipleOf" && type.kind == ColumnKind::Int && declared.is_number_integer() && declared > 0)
    return fmt::format("{} % {} == 0", value, plain_text(declared));
  if (key == "uniqueItems") {
    return flag_member(options, key) ? fmt::format("{0}.all(a, size({0}.filter(b, a == b)) == 1)", value) : "true";
  }
  if (key != "format" || plain_text(declared).empty()) return {};
  if (type.kind == ColumnKind::Int) return range_test(value, type, plain_text(declared));
  if (type.kind == ColumnKind::Float) return base::is_any_of(declared, "f32", "f64") ? "true" : "";
  if (type.kind == ColumnKind::Uint && declared == "u64") return "true";
  // ODCS's `binary` is any bytes, and its `byte` is base 64.
  return declared == "binary" ? "" : format_test(value, declared == "byte" ? "binary" : plain_text(declared));
}

void add_options(ContractDraft& draft, const DraftColumn& column, const Json& holder, bool of_items) {
  const Json* options = member(holder, "logicalTypeOptions");
  if (options == nullptr) return;
  if (!options->is_object()) fail_input("{} must be a mapping", constraint_label("logicalTypeOptions", column.name));
  const std::string value = cel_field(column.name);
  for (const auto& [key, declared] : options->items()) {
    if (declared.is_null()) continue;
    const std::string name = of_items ? "items." + key : key;
    const std::string test =
        option_test(of_items ? "item" : value, of_items ? column.type.element() : column.type, key, *options);
    if (test.empty()) {
      draft.mark_unsupported(constraint_label(name, column.name),
                             "no rule can say " + backquoted(plain_text(declared)));
    } else if (test != "true") {
      draft.constrain(column.name, name, of_items ? fmt::format("{}.all(item, {})", value, test) : test);
    }
  }
}

}  // namespace

std::optional<ColumnType> odcs_type(const Json& property) {
  static const std::map<std::string, std::string> kLogical = {
      {"", "utf8"},        {"string", "utf8"}, {"integer", "int64"},      {"number", "float64"},
      {"boolean", "bool"}, {"date", "date32"}, {"timestamp", "timestamp"}};
  const PhysicalType physical(base::lower(scalar_member(property, "physicalType")));
  const std::string logical = base::lower(scalar_member(property, "logicalType"));
  if (const auto type = column_type(physical)) return widened(*type, logical, property);
  // Before 3.1, a time of day had the logical type `date`.
  const bool is_time = base::is_any_of(physical.name, "time", "timetz") || physical.name.starts_with("time ");
  if ((is_time || physical.is_decimal()) && logical != "string") return std::nullopt;
  if (logical != "array") {
    if (!kLogical.contains(logical)) return std::nullopt;
    return widened(ColumnType::parse(kLogical.at(logical)).value(), logical, property);
  }
  const Json* items = member(property, "items");
  const auto element = odcs_type(items != nullptr ? *items : Json::object());
  return element ? ColumnType::parse(fmt::format("list<{}>", element->name())) : std::nullopt;
}

std::string odcs_literal(const Json& value, const ColumnType& type) {
  const std::string written = plain_text(value);
  if (value.is_structured()) return {};
  switch (type.kind) {
    case ColumnKind::Utf8: return cel_text(written);
    case ColumnKind::Bool: return base::is_any_of(base::lower(written), "true", "false") ? base::lower(written) : "";
    case ColumnKind::Int: {
      const auto exact = text::BigDecimal::parse(written);
      return exact && text::parse_int(exact->text()) ? exact->text() : "";
    }
    case ColumnKind::Uint: {
      const auto exact = text::BigDecimal::parse(written);
      return exact && text::parse_uint(exact->text()) ? exact->text() + "u" : "";
    }
    case ColumnKind::Float:
    case ColumnKind::Decimal: {
      const auto exact = text::BigDecimal::parse(written);
      return exact ? exact->text() : "";
    }
    case ColumnKind::Date: return text::parse_date(written) ? fmt::format("date({})", cel_text(written)) : "";
    case ColumnKind::Timestamp: {
      const auto instant = text::parse_timestamp(written);
      return instant ? fmt::format("timestamp('{}')", base::format_instant(instant->micros)) : "";
    }
    default: return {};
  }
}

// In ECMA-262, `\d` and `\w` are ASCII. In a rule's pattern they are not.
std::string odcs_matches(const std::string& value, std::string_view pattern) {
  static const std::map<std::string_view, std::string_view> kClasses = {
      {"\\d", "[:digit:]"}, {"\\w", "[:word:]"}, {"\\D", "[:^digit:]"}, {"\\W", "[:^word:]"}};
  std::string result;
  std::string_view last;
  for (bool in_class = false; !pattern.empty();) {
    const bool is_named = in_class && pattern.starts_with("[:") && pattern.find(":]") != std::string_view::npos;
    const std::string_view piece = pattern.substr(0, is_named ? pattern.find(":]") + 2 : pattern[0] == '\\' ? 2 : 1);
    pattern.remove_prefix(piece.size());
    if (base::is_any_of(piece, "[", "]")) in_class = piece == "[";
    if (const auto members = kClasses.find(piece); members != kClasses.end()) {
      result += in_class ? std::string(members->second) : fmt::format("[{}]", members->second);
    } else {
      // Beside a class, a hyphen makes no range.
      const bool is_hyphen =
          in_class && piece == "-" && (kClasses.contains(last) || kClasses.contains(pattern.substr(0, 2)));
      result += is_hyphen ? "\\-" : piece;
    }
    last = piece;
  }
  return cel_matches(value, result);
}

void add_type_options(ContractDraft& draft, const DraftColumn& column, const Json& property) {
  add_options(draft, column, property, false);
  const Json* items = member(property, "items");
  if (items == nullptr || !items->is_object() || column.type.kind != ColumnKind::List) return;
  add_options(draft, column, *items, true);
  for (const auto& item : items->items()) {
    if (!base::is_any_of(item.key(), "logicalType", "physicalType", "logicalTypeOptions", "classification"))
      draft.mark_unsupported(constraint_label("items." + item.key(), column.name));
  }
}

}  // namespace stipule::interop
