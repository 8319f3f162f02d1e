#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "text/csv.hpp"
#include "text/csv_options.hpp"
#include "text/inconclusive.hpp"

namespace stipule::datapackage {
namespace {

bool names_fields(const Schema& schema, const Names& key, std::string_view what, const Notes& notes) {
  if (key.empty()) notes.fault(fmt::format("{} names no field", what));
  for (const std::string& name : key) {
    if (base::find_by(schema.fields, &Field::name, name) != nullptr) continue;
    notes.fault(
        fmt::format("{} names {}, which is no field of the schema, so the key is not checked", what, shown(name)),
        base::suggestion(name, base::pluck(schema.fields, &Field::name)));
    return false;
  }
  return !key.empty();
}

void read_foreign_key(const Json& json, Schema& schema, const Notes& notes) {
  static const Json none = Json::object();
  const Json* reference = member(json, "reference");
  const std::size_t noted = notes.issues.size();
  check_key_names(json, DescriptorPart::ForeignKey, notes);
  if (reference != nullptr) check_key_names(*reference, DescriptorPart::Reference, notes);
  // Without its `resource`, it would be checked as a key to its own table.
  if (notes.issues.size() > noted) return;
  const Keys target(reference == nullptr ? none : *reference, notes);
  ForeignKey key{.fields = Keys(json, notes).texts("fields").value_or(Names()),
                 .table = target.text("resource").value_or(""),
                 .target_fields = target.texts("fields").value_or(Names())};
  if (!names_fields(schema, key.fields, "a foreign key", notes)) return;
  const std::string subject = "the foreign key on " + shown(fmt::format("{}", fmt::join(key.fields, ",")));
  if (reference != nullptr &&
      (member(*reference, "package") != nullptr || member(*reference, "datapackage") != nullptr)) {
    notes.not_checked(subject + ", which refers to another package");
  } else if (key.target_fields.size() != key.fields.size()) {
    notes.fault(subject + " needs as many names in `reference.fields`, so it is not checked");
  } else {
    if (key.table.empty()) key.table = notes.table.value_or("");
    schema.foreign_keys.push_back(std::move(key));
  }
}

void read_keys(const Json& json, Schema& schema, const Notes& notes) {
  const Keys keys(json, notes);
  const Names primary = keys.texts("primaryKey").value_or(Names());
  if (!primary.empty() && names_fields(schema, primary, "`primaryKey`", notes)) schema.primary_key = primary;
  for (const std::string& name : schema.primary_key)
    base::find_by(schema.fields, &Field::name, name)->constraints.required = true;
  for (const Json& entry : keys.list("uniqueKeys")) {
    const Json holder = {{"uniqueKeys", entry}};
    const auto key = Keys(holder, notes).texts("uniqueKeys");
    if (key && names_fields(schema, *key, "a unique key", notes)) schema.unique_keys.push_back(*key);
  }
  for (const Json& entry : keys.list("foreignKeys")) read_foreign_key(entry, schema, notes);
}

}  // namespace

bool is_fields_match(const std::string& name) {
  return base::is_any_of(name, "exact", "equal", "subset", "superset", "partial");
}

std::optional<Names> read_missing_values(const Json& holder, const Notes& notes) {
  const Json& entries = Keys(holder, notes).list("missingValues");
  if (&entries != member(holder, "missingValues")) return std::nullopt;
  Names values;
  for (const Json& entry : entries) {
    const Json* value = entry.is_object() ? member(entry, "value") : &entry;
    if (value == nullptr || !value->is_string())
      notes.fault("each of `missingValues` must be text, or have a `value` that is");
    if (value != nullptr) values.push_back(plain_text(*value));
  }
  return values;
}

Schema read_schema(const Json& json, const PackageOptions& options, bool is_version_2, const Notes& notes) {
  check_key_names(json, DescriptorPart::Schema, notes);
  Schema schema{.missing_values = read_missing_values(json, notes).value_or(Names{""})};
  // The published profile has a list here, against the standard's own text.
  const Names match = Keys(json, notes).texts("fieldsMatch").value_or(Names{"exact"});
  if (match.size() == 1 && is_fields_match(match[0])) {
    schema.fields_match = match[0];
  } else {
    notes.fault("`fieldsMatch` must be one of exact, equal, subset, superset and partial");
  }
  if (!options.fields_match.empty()) schema.fields_match = options.fields_match;

  const Json* fields = member(json, "fields");
  if (fields == nullptr || !fields->is_array()) fail_invalid("it needs `fields`, a list");
  if (fields->size() > text::kMostColumns)
    text::fail_inconclusive("it is past the limit of {} columns", text::kMostColumns);
  const Field defaults{.type = is_version_2 ? FieldType::Any : FieldType::String,
                       .number = text::number_style(options.csv),
                       .missing_values = schema.missing_values};
  std::set<std::string> names;
  for (const Json& field : *fields) {
    const Json* name = member(field, "name");
    if (name == nullptr || !name->is_string())
      notes.fault(fmt::format("field {} needs a `name`", schema.fields.size() + 1));
    const Notes own{notes.issues, notes.table,
                    name == nullptr ? fmt::format("field{}", schema.fields.size() + 1) : plain_text(*name)};
    if (!names.insert(*own.column).second) own.flaw("two fields have this name; a key means the first");
    schema.fields.push_back(read_field(field, defaults, options.csv, own));
  }
  read_keys(json, schema, notes);
  if (const Json* rules = member(json, kRulesKey)) schema.rules = read_row_rules(*rules, notes);
  return schema;
}

}  // namespace stipule::datapackage
