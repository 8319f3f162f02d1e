#include "storage/delta/delta_schema.hpp"

#include "base/strings.hpp"
#include "cel/types.hpp"
#include "text/parse_value.hpp"

namespace stipule::delta {
namespace {

using base::BoundKind;
using base::BoundValue;
using base::FieldId;
using cel::ColumnType;

constexpr std::array kPartKeys = {"elementType", "keyType", "valueType"};

bool is_struct(const Json& type) { return type.is_object() && type.at("type") == "struct"; }

template <class Fields>
auto* field_with(Fields& fields, const char* key, const Json& value) {
  const auto found = std::ranges::find_if(fields, [&](const Json& field) {
    return base::lower(field.at(key).get<std::string>()) == base::lower(value.get<std::string>());
  });
  return found != fields.end() ? &*found : nullptr;
}

// Leaves each field its name, its type, its physical name, and its id if files are matched by that.
void simplify(Json& type, const std::string& mode) {
  for (const char* part : kPartKeys) {
    if (type.contains(part)) simplify(type[part], mode);
  }
  if (!is_struct(type)) return;
  for (Json& field : type.at("fields")) {
    simplify(field.at("type"), mode);
    Json simple = {{"name", field.at("name")}, {"type", field.at("type")}, {"physical", field.at("name")}};
    if (mode != "none") simple["physical"] = field.at("metadata").at("delta.columnMapping.physicalName");
    if (mode == "id") simple["id"] = field.at("metadata").at("delta.columnMapping.id");
    field = std::move(simple);
  }
}

Json schema_of(const LogState& state) {
  const Json features = state.protocol.value("readerFeatures", Json::array());
  const bool may_map = state.protocol.at("minReaderVersion") == 2 || base::contains(features, "columnMapping");
  std::string mode = base::lower(state.setting("delta.columnMapping.mode"));
  if (mode.empty() || !may_map) mode = "none";
  if (!base::is_any_of(mode, "none", "name", "id")) {
    fail_state("the Delta table `{}` has the column mapping mode {}, which stipule does not support",
               base::printable(state.root.text()), base::backquoted(mode));
  }
  Json schema = parse_log_json(state.root.text(), state.metadata.at("schemaString").get_ref<const std::string&>());
  simplify(schema, mode);
  return schema;
}

std::int64_t count_fields(const Json& type) {
  std::int64_t count = 0;
  for (const char* part : kPartKeys) {
    if (type.contains(part)) count += count_fields(type.at(part));
  }
  if (!is_struct(type)) return count;
  for (const Json& field : type.at("fields")) count += 1 + count_fields(field.at("type"));
  return count;
}

// Only a table with column mapping can drop a field and keep its files. It never gives an id twice.
bool has_dropped_fields(const LogState& state) {
  const auto last_id = text::parse_int(state.setting("delta.columnMapping.maxColumnId"));
  return last_id && *last_id > count_fields(schema_of(state));
}

void use_newest_names(Json& type, const Json& newest) {
  for (const char* part : kPartKeys) {
    if (type.contains(part) && newest.contains(part)) use_newest_names(type[part], newest.at(part));
  }
  if (!is_struct(type) || !is_struct(newest)) return;
  Json fields = Json::array();
  for (const Json& now : newest.at("fields")) {
    const Json* old = field_with(type.at("fields"), "physical", now.at("physical"));
    if (old == nullptr) continue;
    Json& field = fields.emplace_back(*old);
    field["name"] = now.at("name");
    use_newest_names(field["type"], now.at("type"));
  }
  // Then come the columns that have been dropped, and those that have been added, if their names are free.
  for (const Json* others : {&std::as_const(type).at("fields"), &newest.at("fields")}) {
    for (const Json& other : *others) {
      if (field_with(fields, "physical", other.at("physical")) == nullptr &&
          field_with(fields, "name", other.at("name")) == nullptr)
        fields.push_back(other);
    }
  }
  type["fields"] = std::move(fields);
}

std::string primitive_type_name(const std::string& type) {
  static const std::map<std::string, std::string> kNames = {
      {"string", "utf8"},   {"long", "int64"},    {"integer", "int32"},       {"short", "int16"},
      {"byte", "int8"},     {"float", "float32"}, {"double", "float64"},      {"boolean", "bool"},
      {"binary", "binary"}, {"date", "date"},     {"timestamp", "timestamp"}, {"timestamp_ntz", "timestamp_ntz"}};
  if (const auto decimal = type.starts_with("decimal(") ? ColumnType::parse(type) : std::nullopt)
    return decimal->name();
  return kNames.contains(type) ? kNames.at(type) : "";
}

void describe_type(FieldId& field, const Json& type, int& last_id) {
  if (type.is_string()) {
    field.type = primitive_type_name(type);
    return;
  }
  for (const char* part : kPartKeys) {
    if (type.contains(part)) describe_type(field.children.emplace_back(), type.at(part), last_id);
  }
  for (const Json& each : is_struct(type) ? type.at("fields") : Json::array()) {
    // A field that is matched by name still needs a number, for its partition values.
    FieldId& member = field.children.emplace_back(
        FieldId{.id = each.contains("id") ? each.at("id").get<int>() : --last_id, .name = each.at("name")});
    member.is_matched_by_name = !each.contains("id");
    if (member.is_matched_by_name) member.mapped_names = {each.at("physical").get<std::string>()};
    describe_type(member, each.at("type"), last_id);
  }
  std::vector<std::string> parts;
  for (const FieldId& child : field.children) {
    if (!child.type.empty())
      parts.push_back((is_struct(type) ? cel::field_name_text(child.name) + ": " : "") + child.type);
  }
  const std::string kind = type.at("type") == "array" ? "list" : type.at("type").get<std::string>();
  if (!parts.empty() && (is_struct(type) || parts.size() == field.children.size()))
    field.type = fmt::format("{}<{}>", kind, fmt::join(parts, ", "));
}

// Floats and decimals are left out, since JSON may have rounded them.
std::optional<BoundKind> bound_kind(const Json& type) {
  if (base::is_any_of(type, "long", "integer", "short", "byte")) return BoundKind::Number;
  if (base::is_any_of(type, "timestamp", "timestamp_ntz")) return BoundKind::Instant;
  if (type == "date") return BoundKind::Date;
  return type == "string" ? std::optional(BoundKind::Bytes) : std::nullopt;
}

std::optional<BoundValue> bound_of(const Json& value, BoundKind kind, bool is_upper) {
  if (kind == BoundKind::Number)
    return value.is_number_integer() ? std::optional<BoundValue>(__int128{value.get<std::int64_t>()}) : std::nullopt;
  if (!value.is_string()) return std::nullopt;
  std::string text = value;
  if (kind == BoundKind::Date) {
    const auto days = text::parse_date(text);
    return days ? std::optional<BoundValue>(__int128{*days}) : std::nullopt;
  }
  if (kind == BoundKind::Instant) {
    // Writers cut an instant to milliseconds.
    constexpr std::int64_t kNanosPerMilli = 1'000'000;
    const auto instant = text::parse_timestamp(text);
    if (!instant) return std::nullopt;
    return (__int128{instant->micros} * 1000) + (is_upper ? kNanosPerMilli : -kNanosPerMilli);
  }
  if (!is_upper) return text;
  // Writers cut a long text, and may end it with a character that is meant to be the greatest. UTF-8 never has 0xff.
  while (!text.empty() && static_cast<unsigned char>(text.back()) >= 0x7f) text.pop_back();
  return text + '\xff';
}

}  // namespace

DeltaSchema::DeltaSchema(const LogState& state, const LogState& newest) {
  Json schema = schema_of(state);
  std::vector<Json> partition_names;
  for (const Json& name : state.metadata.at("partitionColumns")) {
    const Json* column = field_with(schema.at("fields"), "name", name);
    if (column == nullptr) base::fail_damaged(state.root.text(), "it is partitioned by a column that it lacks");
    partition_names.push_back(column->at("physical"));
  }
  if (&state != &newest) use_newest_names(schema, schema_of(newest));
  columns_ = schema.at("fields");
  FieldId whole;
  int last_id = 0;
  describe_type(whole, schema, last_id);
  fields_ = std::make_shared<const std::vector<FieldId>>(std::move(whole.children));
  if (!columns_.is_array() || columns_.size() != fields_->size())
    base::fail_damaged(state.root.text(), "its schema is not a struct");
  for (const Json& name : partition_names) {
    if (const Json* column = field_with(columns_, "physical", name))
      partitions_.push_back(static_cast<std::size_t>(column - &columns_[0]));
  }
  for (std::size_t i = 0; i < fields_->size(); ++i) {
    if (state.may_be_reordered || base::contains(partitions_, i)) layout_columns_.push_back((*fields_)[i].name);
  }
  if (state.may_be_reordered && (has_dropped_fields(state) || (&state != &newest && has_dropped_fields(newest))))
    layout_columns_.emplace_back();
}

std::map<int, std::string> DeltaSchema::partition_values(const AddFile& file) const {
  std::map<int, std::string> values;
  for (const std::size_t i : partitions_) {
    const std::string physical = base::lower(columns_[i].at("physical").get<std::string>());
    for (const auto& [name, value] : file.partition) {
      if (value && base::lower(name) == physical) values[(*fields_)[i].id] = *value;
    }
  }
  return values;
}

std::string DeltaSchema::partition_folders(const AddFile& file) const {
  const std::map<int, std::string> values = partition_values(file);
  std::string folders;
  for (const std::size_t i : partitions_) {
    const FieldId& field = (*fields_)[i];
    folders += formats::partition_name(field.name,
                                       values.contains(field.id) ? std::optional(values.at(field.id)) : std::nullopt) +
               "/";
  }
  return folders;
}

std::vector<base::ColumnBounds> DeltaSchema::bounds_of(const AddFile& file, const std::string& column) const {
  const Json* field = field_with(columns_, "name", column);
  const auto found = field != nullptr ? file.stats.find(field->at("physical")) : file.stats.end();
  if (found == file.stats.end()) return {};
  const ColumnStats& stats = found->second;
  // deltalake gives a count of 0 for a column that it has no statistics of.
  base::ColumnBounds bounds{.may_have_nulls = stats.nulls != 0 || stats.min.is_null(),
                            .may_have_values = !file.stored_rows || stats.nulls != *file.stored_rows};
  if (const auto kind = bound_kind(field->at("type"))) {
    bounds.kind = *kind;
    bounds.lower = bound_of(stats.min, *kind, false);
    bounds.upper = bound_of(stats.max, *kind, true);
  }
  return {bounds};
}

}  // namespace stipule::delta
