#include "storage/iceberg/schema_fields.hpp"

#include <ranges>
#include <span>

#include "base/strings.hpp"
#include "storage/iceberg/primitive_values.hpp"

namespace stipule::iceberg {
namespace {

using base::FieldId;
using cel::ColumnType;

bool is_struct(const Json& type) { return type.is_object() && type.at("type") == "struct"; }

std::optional<ColumnType> primitive_column_type(const std::string& type) {
  static const std::map<std::string, std::string> kNames = {{"boolean", "bool"},
                                                            {"int", "int32"},
                                                            {"long", "int64"},
                                                            {"float", "float32"},
                                                            {"double", "float64"},
                                                            {"date", "date"},
                                                            {"time", "time"},
                                                            {"timestamp", "timestamp_ntz"},
                                                            {"timestamptz", "timestamp"},
                                                            {"timestamp_ns", "timestamp_ntz[ns]"},
                                                            {"timestamptz_ns", "timestamp[ns]"},
                                                            {"string", "utf8"},
                                                            {"uuid", "uuid"},
                                                            {"binary", "binary"},
                                                            {"variant", "sql<VARIANT>"}};
  if (const auto decimal = decimal_of(type))
    return ColumnType::of(cel::ColumnKind::Decimal, decimal->precision, decimal->scale);
  const auto found = kNames.find(fixed_length(type) ? "binary" : type);
  return found != kNames.end() ? ColumnType::parse_stored(found->second) : std::nullopt;
}

FieldId id_tree(const Json& field, const Json& mapping) {
  const auto type = column_type_of(field.at("type"));
  FieldId tree{.id = field.at("id"),
               .name = field.at("name"),
               .type = type ? type->name() : "",
               .initial_default = default_of(field, "initial-default")};
  Json nested = Json::array();
  for (const Json& entry : mapping) {
    if (entry.value("field-id", Json()) != tree.id) continue;
    tree.mapped_names = entry.at("names").get<std::vector<std::string>>();
    nested = entry.value("fields", nested);
  }
  for (const Json& member : members_of(field.at("type"))) tree.children.push_back(id_tree(member, nested));
  return tree;
}

void add_field_names(const Json& fields, const std::string& prefix, FieldNamesById& names) {
  for (const Json& field : fields) {
    const std::string name = prefix + field.at("name").get<std::string>();
    names[field.at("id").dump()] = name;
    add_field_names(members_of(field.at("type")), name + ".", names);
  }
}

// A dropped field's name may have gone to another, so each is named by its id.
void add_key_field(Json& fields, std::span<const Json* const> path) {
  const Json& id = path[0]->at("id");
  if (find_in(fields, "id", id) == nullptr) {
    Json& field = fields.emplace_back(*path[0]);
    field["name"] = "f" + id.dump();
    if (path.size() > 1) field["type"]["fields"] = Json::array();
  }
  if (path.size() > 1)
    add_key_field((*std::ranges::find(fields, *find_in(fields, "id", id)))["type"]["fields"], path.subspan(1));
}

}  // namespace

const Json* find_field(const Json& fields, const std::string& name) {
  for (const Json& field : fields) {
    if (base::lower(field.at("name").get_ref<const std::string&>()) == base::lower(name)) return &field;
  }
  return nullptr;
}

std::vector<const Json*> field_path(const Json& fields, int id) {
  for (const Json& field : fields) {
    if (field.at("id") == id) return {&field};
    if (!is_struct(field.at("type"))) continue;
    std::vector<const Json*> path = field_path(field.at("type").at("fields"), id);
    if (path.empty()) continue;
    path.insert(path.begin(), &field);
    return path;
  }
  return {};
}

Json members_of(const Json& type) {
  if (!type.is_object()) return Json::array();
  if (type.at("type") == "struct") return type.at("fields");
  Json members = Json::array();
  for (const std::string part : {"element", "key", "value"}) {
    if (!type.contains(part)) continue;
    members.push_back({{"id", type.at(part + "-id")},
                       {"name", part},
                       {"type", type.at(part)},
                       // A map cannot have a null key, so there is nothing to check.
                       {"required", type.value(part + "-required", false)}});
  }
  return members;
}

std::optional<ColumnType> column_type_of(const Json& type) {
  if (type.is_string()) return primitive_column_type(type);
  cel::Schema parts;
  for (const Json& member : members_of(type)) {
    if (const auto part = column_type_of(member.at("type"))) parts.push_back({member.at("name"), *part});
  }
  if (type.at("type") == "list" && parts.size() == 1) return ColumnType::list_of(parts[0].type);
  if (type.at("type") == "map" && parts.size() == 2) return ColumnType::map_of(parts[0].type, parts[1].type);
  if (!is_struct(type) || parts.empty()) return std::nullopt;
  return ColumnType{.kind = cel::ColumnKind::Struct, .children = std::move(parts)};
}

std::optional<std::string> default_of(const Json& field, const char* key) {
  const Json value = field.value(key, Json());
  if (value.is_null()) return std::nullopt;
  const Json& type = field.at("type");
  if (type.is_string()) return default_text(value, type);
  if (!value.empty() && (is_struct(type) || value != Json({{"keys", Json::array()}, {"values", Json::array()}}))) {
    fail_state("the Iceberg column `{}` has a nested default that is not empty, which stipule does not support",
               base::printable(field.at("name").get<std::string>()));
  }
  return type.at("type") == "list" ? "[]" : "{}";
}

std::vector<FieldId> ids_to_read(const TableMetadata& metadata, const Json& fields) {
  const std::string text = metadata.property("schema.name-mapping.default");
  const Json mapping = text.empty() ? Json::array() : parse_metadata_json(metadata.url, text);
  std::vector<FieldId> ids;
  for (const Json& field : fields) ids.push_back(id_tree(field, mapping));
  return ids;
}

Json fields_as_of(const TableMetadata& metadata, const Json& snapshot) {
  Json fields = metadata.schema().at("fields");
  const Json* snapshot_schema = find_in(metadata.json.at("schemas"), "schema-id", snapshot.value("schema-id", Json()));
  if (snapshot_schema == nullptr || &snapshot == metadata.current()) return fields;
  for (const Json& old : snapshot_schema->at("fields")) {
    if (find_in(fields, "id", old.at("id")) != nullptr) continue;
    const Json* same_name = find_field(fields, old.at("name"));
    if (same_name == nullptr) {
      fields.push_back(old);
    } else if (find_in(snapshot_schema->at("fields"), "id", same_name->at("id")) == nullptr) {
      *std::ranges::find(fields, *same_name) = old;
    }
  }
  return fields;
}

Json key_fields(const TableMetadata& metadata, const std::vector<int>& ids) {
  Json fields = Json::array();
  for (const int id : ids) {
    std::vector<const Json*> path = field_path(metadata.schema().at("fields"), id);
    for (const Json& schema : metadata.json.at("schemas") | std::views::reverse) {
      if (path.empty()) path = field_path(schema.at("fields"), id);
    }
    if (path.empty() || !open_bounds(path.back()->at("type")))
      fail_state("an Iceberg equality delete is by the field {}, which is not a primitive column of its table", id);
    add_key_field(fields, path);
  }
  return fields;
}

std::vector<int> source_ids(const Json& field) {
  return field.contains("source-id") ? std::vector{field.at("source-id").get<int>()}
                                     : field.at("source-ids").get<std::vector<int>>();
}

std::set<int> layout_ids(const TableMetadata& metadata) {
  std::set<int> ids;
  for (const char* list : {"partition-specs", "sort-orders"}) {
    for (const Json& each : metadata.json.at(list)) {
      for (const Json& field : each.at("fields")) std::ranges::copy(source_ids(field), std::inserter(ids, ids.end()));
    }
  }
  return ids;
}

FieldNamesById field_names_by_id(const Json& fields) {
  FieldNamesById names;
  add_field_names(fields, "", names);
  return names;
}

bool preserves_field_names(const FieldNamesById& earlier, const FieldNamesById& now) {
  return std::ranges::includes(now, earlier);
}

}  // namespace stipule::iceberg
