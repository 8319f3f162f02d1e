#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "datapackage/validate/backtracking_pattern.hpp"
#include "datapackage/validate/json_schema.hpp"
#include "text/csv_options.hpp"

namespace stipule::datapackage {
namespace {

std::string format_fault(const Field& field) {
  static const std::map<FieldType, Names> kFormats = {{FieldType::String, {"email", "uri", "uuid", "binary"}},
                                                      {FieldType::Geopoint, {"array", "object"}},
                                                      {FieldType::Geojson, {"topojson"}}};
  if (time_kind(field.type)) return text::format_fault(field.format);
  const auto known = kFormats.find(field.type);
  const bool is_known =
      field.format == "default" || (known != kFormats.end() && base::contains(known->second, field.format));
  return is_known ? "" : fmt::format("the type {} has no such format", name_of(field.type));
}

// False if the field's cells cannot be read as it says.
bool read_type(const Json& json, Field& field, const CsvOptions& options, const Notes& notes) {
  const Keys keys(json, notes);
  const std::string type = keys.text("type").value_or(name_of(field.type));
  if (!field_type_named(type)) {
    notes.fault(fmt::format("{} is no type of Table Schema, so this field's values are not checked", shown(type)),
                base::suggestion(type, {"string", "number", "integer", "boolean", "date", "time", "datetime"}));
    return false;
  }
  field.type = field_type_named(type).value();
  const bool takes_option =
      !options.date_format.empty() &&
      field.type == (text::has_clock(options.date_format) ? FieldType::Datetime : FieldType::Date);
  field.format = keys.text("format").value_or("default");
  if (field.format.starts_with("fmt:")) field.format.erase(0, 4);
  if (field.format == "any" && !time_kind(field.type)) field.format.clear();
  if (base::is_any_of(field.format, "", "default")) field.format = takes_option ? options.date_format : "default";
  if (const std::string fault = format_fault(field); !fault.empty()) {
    notes.not_checked(fmt::format("the format {}: {}", shown(field.format), fault));
    field.format = "default";
    if (time_kind(field.type)) return false;
  }
  const std::string item_type = keys.text("itemType").value_or("string");
  field.item_type = field_type_named(item_type).value_or(FieldType::Any);
  field.list_delimiter = keys.text("delimiter").value_or(",");
  if (field.type == FieldType::List && (field.item_type > FieldType::Datetime || field.list_delimiter.empty())) {
    notes.fault(
        "a list needs a `delimiter`, and an `itemType` of string, integer, number, boolean, date, time or datetime");
    return false;
  }
  return true;
}

void read_spellings(const Keys& keys, Field& field, const Notes& notes) {
  field.true_values = keys.texts("trueValues").value_or(field.true_values);
  field.false_values = keys.texts("falseValues").value_or(field.false_values);
  if (!base::is_any_of(field.type, FieldType::Number, FieldType::Integer)) {
    field.number = {};
    return;
  }
  field.number = {.point = keys.text("decimalChar").value_or(field.number.point),
                  .group = keys.text("groupChar").value_or(field.number.group),
                  .is_bare = keys.flag("bareNumber").value_or(true)};
  // An integer has no decimal mark to clash with.
  if (field.type == FieldType::Integer && field.number.group == field.number.point)
    field.number.point = field.number.group == "." ? "," : ".";
  if (const std::string fault = text::fault_in(field.number); !fault.empty()) {
    notes.fault(fault);
    field.number = {};
  }
}

// A value in the descriptor, read as a cell would be. Text may also be in the type's default form.
class Given {
 public:
  Given(const Field& field, const Json& json) : field_(&field), text_(plain_text(json)), kind_(kind_of(json)) {
    // Such a field's cells are text in CSV, however the descriptor writes them.
    if (base::is_any_of(field.type, FieldType::String, FieldType::Any)) kind_ = CellKind::Text;
    is_read_ = read_cell(field, text_, kind_, value_);
    if (is_read_ || kind_ != CellKind::Text || field.type == FieldType::String) return;
    kind_ = time_kind(field.type) ? CellKind::Time : CellKind::Number;
    is_read_ = read_cell(field, text_, kind_, value_);
  }

  [[nodiscard]] bool is_read() const { return is_read_; }
  [[nodiscard]] Typed typed() const { return {value_, text_, kind_}; }
  [[nodiscard]] std::string key() const { return key_of(*field_, typed()); }

 private:
  const Field* field_;
  std::string text_;
  CellKind kind_;
  Value value_;
  bool is_read_ = false;
};

void read_bound(const std::string& key, const Json& json, Field& field, const Notes& notes) {
  Bound bound{.is_lower = base::is_any_of(key, "minimum", "exclusiveMinimum"),
              .is_exclusive = key.starts_with("exclusive"),
              .written = plain_text(json)};
  const Given given(field, json);
  const Field as_number{.type = FieldType::Number, .number = field.number};
  const Given number(as_number, json);
  if (base::is_any_of(field.type, FieldType::Integer, FieldType::Number) && number.is_read()) {
    bound.exact = decimal_of(as_number, number.typed());
    bound.value = given.is_read() ? given.typed().value : Value{.is_rounded = true};
    bound.value.real = number.typed().value.real;
  } else if (given.is_read()) {
    bound.value = given.typed().value;
  } else {
    notes.fault(fmt::format("`{}` is {}, which is no {}, so it is not checked", key, shown(bound.written),
                            name_of(field.type)));
    return;
  }
  field.constraints.bounds.push_back(std::move(bound));
}

// With both `enum` and `categories`, a value must be in each.
void read_allowed(std::string_view key, const Json& entries, Field& field, const Notes& notes) {
  Constraints& constraints = field.constraints;
  std::set<std::string, std::less<>> keys;
  Names written;
  for (const Json& entry : entries) {
    const Json* labelled = key == "categories" ? member(entry, "value") : nullptr;
    const Given given(field, labelled == nullptr ? entry : *labelled);
    const std::string value(given.typed().text);
    if (!given.is_read()) {
      if (!entry.is_null() && !base::contains(field.missing_values, value))
        notes.fault(fmt::format("`{}` holds {}, which is no {}", key, shown(value), name_of(field.type)));
    } else if (constraints.allowed && !constraints.allowed->contains(given.key())) {
      notes.fault(fmt::format("`enum` holds {}, which is none of the `categories`", shown(value)));
    } else if (keys.insert(given.key()).second) {
      written.push_back(value);
    } else {
      notes.flaw(fmt::format("`{}` holds {} twice", key, shown(value)));
    }
  }
  constraints.allowed = std::move(keys);
  constraints.allowed_as_written = std::move(written);
}

// RE2 would take `[a-z-[aeiou]]` without a word, and mean something else by it.
bool subtracts_a_class(std::string_view pattern) {
  bool in_class = false;
  for (std::size_t i = 0; i < pattern.size(); i += pattern[i] == '\\' ? 2 : 1) {
    if (in_class && pattern.substr(i).starts_with("-[")) return true;
    if (base::is_any_of(pattern[i], '[', ']')) in_class = pattern[i] == '[';
  }
  return false;
}

void read_pattern(const std::string& source, Field& field, const Notes& notes) {
  const std::string fault =
      subtracts_a_class(source) ? "one class is subtracted from another" : cel::Pattern(source).error();
  if (fault.empty()) {
    field.constraints.pattern = source;
    return;
  }
  // Other engines take these, so the pattern may well be sound.
  const bool is_foreign =
      subtracts_a_class(source) || source.find("\\p{Is") != std::string::npos ||
      std::ranges::any_of(Names{"invalid perl operator", "invalid escape sequence", "invalid named capture",
                                "invalid repetition size", "pattern too large"},
                          [&](const std::string& start) { return fault.starts_with(start); });
  if (const auto other = std::make_shared<const BacktrackingPattern>(source); other->compiles()) {
    field.constraints.backtracking_pattern = other;
  } else if (is_foreign) {
    notes.not_checked(fmt::format("the pattern {}: {}", shown(source), base::excerpt(fault)),
                      "write it in the syntax of RE2 or ICU");
  } else {
    notes.add(Severity::Error, "schema.pattern",
              fmt::format("the pattern {} is no regular expression: {}", shown(source), base::excerpt(fault)), "",
              {{"pattern", source}});
  }
}

void read_json_schema(const Json& json, Field& field, const Notes& notes) {
  const auto schema = std::make_shared<const JsonSchema>(json);
  if (schema->unsupported().empty()) {
    field.constraints.json_schema = schema;
  } else {
    notes.not_checked("`jsonSchema`, which has " + schema->unsupported());
  }
}

void read_constraint(const std::string& key, const Json& value, const Keys& keys, Field& field, const Notes& notes) {
  Constraints& constraints = field.constraints;
  const bool is_ordered =
      field.type <= FieldType::Duration && !base::is_any_of(field.type, FieldType::String, FieldType::Boolean);
  if (key == "required") {
    constraints.required = keys.flag(key).value_or(false);
  } else if (key == "unique") {
    constraints.unique = keys.flag(key).value_or(false);
  } else if (key == "enum") {
    if (!keys.list(key).empty() || value.is_array()) read_allowed(key, value, field, notes);
  } else if (is_ordered && base::is_any_of(key, "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")) {
    read_bound(key, value, field, notes);
  } else if (base::is_any_of(key, "minLength", "maxLength") &&
             base::is_any_of(field.type, FieldType::String, FieldType::Any, FieldType::Array, FieldType::Object,
                             FieldType::List)) {
    (key == "minLength" ? constraints.min_length : constraints.max_length) = keys.count(key);
  } else if (key == "pattern" && base::is_any_of(field.type, FieldType::String, FieldType::Any)) {
    if (const auto source = keys.text(key)) read_pattern(*source, field, notes);
  } else if (key == "jsonSchema" &&
             base::is_any_of(field.type, FieldType::Object, FieldType::Array, FieldType::Geojson)) {
    read_json_schema(value, field, notes);
  } else {
    Names others = {"required", "unique", "enum", "minimum", "maximum", "minLength", "maxLength", "pattern"};
    std::erase(others, key);
    notes.not_checked(fmt::format("{}, which is no constraint of the type {}", shown(key), name_of(field.type)),
                      base::suggestion(key, others));
  }
}

}  // namespace

Field read_field(const Json& json, const Field& defaults, const CsvOptions& options, const Notes& notes) {
  Field field = defaults;
  field.name = notes.column.value_or("");
  check_key_names(json, DescriptorPart::Field, notes);
  const Keys keys(json, notes);
  field.missing_values = read_missing_values(json, notes).value_or(field.missing_values);
  const bool is_typed = read_type(json, field, options, notes);
  if (!is_typed) field.type = FieldType::Any;
  read_spellings(keys, field, notes);
  if (const Json& categories = keys.list("categories"); is_typed && !categories.empty())
    read_allowed("categories", categories, field, notes);
  const Json* constraints = member(json, "constraints");
  if (constraints == nullptr) return field;
  if (!constraints->is_object()) {
    notes.fault("`constraints` must be an object, so none is checked");
    return field;
  }
  for (const auto& [key, value] : constraints->items()) {
    if (!value.is_null() && (is_typed || base::is_any_of(key, "required", "unique")))
      read_constraint(key, value, Keys(*constraints, notes), field, notes);
  }
  return field;
}

}  // namespace stipule::datapackage
