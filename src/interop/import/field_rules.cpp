// A Table Schema's types and constraints as rules that reject the same rows.
#include "base/clock.hpp"
#include "cel/ast.hpp"
#include "cel/parser.hpp"
#include "datapackage/frame/selection.hpp"
#include "interop/import/from_package.hpp"
#include "text/parse_value.hpp"

namespace stipule::interop {
namespace {

using cel::ColumnKind;
using cel::ColumnType;
using datapackage::FieldType;
using datapackage::SchemaField;

// The literal is empty if a rule cannot hold the value.
std::string cel_literal(const SchemaField& field, const datapackage::ParsedValue& value, const std::string& written) {
  switch (field.type) {
    case FieldType::Integer:
    case FieldType::Year: return value.is_rounded ? "" : std::to_string(value.integer);
    case FieldType::Number:
      return std::isfinite(value.real) ? fmt::format("{}", value.real) : fmt::format("double('{}')", value.real);
    case FieldType::Boolean: return value.integer != 0 ? "true" : "false";
    case FieldType::Date: return fmt::format("date('{}')", base::format_date(value.integer));
    case FieldType::Datetime:
      return value.picos != 0 ? "" : fmt::format("timestamp('{}')", base::format_instant(value.integer));
    case FieldType::Time:
      return value.picos != 0
                 ? ""
                 : fmt::format("time('{}')",
                               text::format_time_of_day((value.integer + base::kMicrosPerDay) % base::kMicrosPerDay));
    default: return datapackage::is_text_canonical(field) ? cel_text(written) : "";
  }
}

std::string type_test(const std::string& value, const SchemaField& field) {
  switch (field.type) {
    case FieldType::String: return format_test(value, field.format);
    case FieldType::Year: return fmt::format("{0} >= 0 && {0} <= 9999", value);
    case FieldType::Yearmonth: return cel_matches(value, "^[0-9]{4}-(0[1-9]|1[0-2])$");

    default: return {};
  }
}

std::string enum_test(ContractDraft& draft, const DraftColumn& column, const SchemaField& field) {
  const std::string value = cel_field(column.name);
  const datapackage::Constraints& constraints = field.constraints;
  const bool keeps_order = datapackage::is_text_canonical(field);
  const SchemaField plain{.type = field.type};
  Names literals;
  Names tests;
  for (const std::string& key :
       keeps_order ? constraints.allowed_as_written : Names(constraints.allowed->begin(), constraints.allowed->end())) {
    datapackage::ParsedValue read;
    if (!datapackage::read_cell(plain, key,
                                field.type == FieldType::Year ? text::CellKind::Number : text::CellKind::Text, read))
      return {};
    if (const auto exact = text::BigDecimal::parse(key); exact && column.type.kind == ColumnKind::Decimal) {
      literals.push_back(exact->text());
      continue;
    }
    // In CEL, no list holds NaN.
    const bool is_nan = field.type == FieldType::Number && std::isnan(read.real);
    (is_nan ? tests : literals).push_back(is_nan ? fmt::format("{0} != {0}", value) : cel_literal(field, read, key));
  }
  if (base::contains(literals, "")) return {};
  if (!literals.empty()) tests.push_back(draft.membership_test(column.name, literals));
  return tests.empty() ? fmt::format("!has({})", value) : fmt::format("{}", fmt::join(tests, " || "));
}

std::string bound_test(const std::string& value, const SchemaField& field, const ColumnType& type,
                       const datapackage::ValueBound& bound) {
  const std::string sign = std::string(bound.is_lower ? ">" : "<") + (bound.is_exclusive ? "" : "=");
  if (field.type == FieldType::Integer && bound.value.is_rounded)
    return fmt::format("double({}) {} {}", value, sign, cel_literal({.type = FieldType::Number}, bound.value, ""));
  const bool is_exact = type.kind == ColumnKind::Decimal && bound.exact;
  const std::string limit = is_exact ? bound.exact->text() : cel_literal(field, bound.value, bound.literal);
  return limit.empty() ? "" : fmt::format("{} {} {}", value, sign, limit);
}

}  // namespace

ColumnType stored_type(const SchemaField& field) {
  static const std::map<datapackage::FieldType, std::string> kTypes = {
      {FieldType::Integer, "int64"}, {FieldType::Year, "int64"},  {FieldType::Number, "float64"},
      {FieldType::Boolean, "bool"},  {FieldType::Date, "date32"}, {FieldType::Datetime, "timestamp"},
      {FieldType::Time, "time"},     {FieldType::Object, "json"}, {FieldType::Array, "json"},
      {FieldType::Geojson, "json"}};
  if (field.type == FieldType::List) return ColumnType::list_of(stored_type({.type = field.item_type}));
  return ColumnType::parse(kTypes.contains(field.type) ? kTypes.at(field.type) : "utf8").value();
}

bool is_kept_as_text(const SchemaField& field, const ColumnType& type) {
  return type.is_text() && base::is_any_of(field.type, FieldType::Duration, FieldType::Object, FieldType::Array,
                                           FieldType::Geopoint, FieldType::Geojson);
}

void add_field_rules(ContractDraft& draft, const DraftColumn& column, const SchemaField& field) {
  const datapackage::Constraints& constraints = field.constraints;
  const std::string value = cel_field(column.name);
  const bool is_text = is_kept_as_text(field, column.type);
  const auto add = [&](std::string_view constraint, const std::string& test) {
    if (test.empty() || is_text) {
      draft.mark_unenforced({column.name}, constraint_label(constraint, column.name),
                            "no rule can say it of this " + name_of(field.type));
    } else {
      draft.constrain(column.name, constraint, test);
    }
  };
  if (constraints.required) draft.require(column.name);
  if (is_text) {
    draft.mark_unsupported(fmt::format("the type {} of {}", name_of(field.type), backquoted(column.name)),
                           fmt::format("it is stored as {}, which `--load` checks and no rule does",
                                       column.type.kind == ColumnKind::Json ? "any JSON" : "text"));
  }
  if (const std::string test = type_test(value, field);
      !test.empty() && !base::is_any_of(column.type.kind, ColumnKind::Binary, ColumnKind::Uuid))
    add(field.type == FieldType::String ? "format" : "type", test);
  if (constraints.allowed) add("enum", is_text ? "" : enum_test(draft, column, field));
  for (const datapackage::ValueBound& bound : constraints.bounds) {
    const char* inclusive = bound.is_lower ? "minimum" : "maximum";
    const char* exclusive = bound.is_lower ? "exclusiveMinimum" : "exclusiveMaximum";
    add(bound.is_exclusive ? exclusive : inclusive, bound_test(value, field, column.type, bound));
  }
  if (constraints.min_length) add("minLength", fmt::format("size({}) >= {}", value, *constraints.min_length));
  if (constraints.max_length) add("maxLength", fmt::format("size({}) <= {}", value, *constraints.max_length));
  if (constraints.pattern) add("pattern", cel_matches(value, fmt::format("^(?:{})$", *constraints.pattern)));
  if (constraints.backtracking_pattern) {
    draft.mark_unenforced({column.name}, constraint_label("pattern", column.name),
                          "a rule's pattern cannot look around or refer back");
  }
  if (constraints.json_schema) add("jsonSchema", "");
  if (constraints.unique) draft.unique_keys.push_back({column.name});
}

// Each side of `&&` is an assert, so that a rejected row names the side that it broke.
void add_row_rule(ContractDraft& draft, const datapackage::RowRule& rule, const datapackage::TableSchema& schema) {
  const std::string origin = "the rule " + backquoted(rule.id);
  const std::string code = "quality." + rule.id;
  cel::AstNode root;
  try {
    root = cel::parse(rule.expr);
  } catch (const cel::ExprError& fault) {
    return draft.mark_unenforced({code}, origin, fault.message);
  }
  for (const std::string& name : datapackage::columns_in(root)) {
    const auto is_duration = [&](const SchemaField& field) {
      return field.type == FieldType::Duration && base::lower(field.name) == base::lower(name);
    };
    if (std::ranges::any_of(schema.fields, is_duration))
      return draft.mark_unenforced({code}, origin, backquoted(name) + " is stored as text");
  }
  const bool has_sides = root.kind == cel::AstKind::Operator && root.name == "&&";
  for (const cel::AstNode& side : has_sides ? root.args : std::vector{root}) {
    draft.add_assert(rule.id, origin, rule.expr.substr(side.span.begin, side.span.end - side.span.begin),
                     NullOutcome::Pass, rule.severity == Severity::Error ? "deny" : "report");
    draft.rules.back().check = code;
    if (!rule.message.empty()) draft.rules.back().body["message"] = rule.message;
  }
}

}  // namespace stipule::interop
