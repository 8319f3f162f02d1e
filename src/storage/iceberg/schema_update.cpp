#include "storage/iceberg/schema_update.hpp"

#include "base/strings.hpp"
#include "cel/expr_tree.hpp"
#include "cel/sql_writer.hpp"
#include "storage/iceberg/primitive_values.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {
namespace {

using base::FieldId;
using cel::ColumnKind;
using cel::ColumnType;
using storage::RowOrigin;

constexpr const char* kManagedFieldsKey = "peql.own-field-ids";
constexpr const char* kClusteredFieldsKey = "peql.clustered-field-ids";

std::set<int> ids_in(const TableMetadata& metadata, const char* property) {
  std::set<int> ids;
  for (const std::string& id : base::split(metadata.property(property), ',')) {
    if (const auto number = text::parse_int(id)) ids.insert(static_cast<int>(*number));
  }
  return ids;
}

// Returns a list's element, a map's key and value, or a struct's fields, each in the form of a field.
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

FieldId id_tree(const Json& field, const Json& mapping) {
  FieldId tree{.id = field.at("id"), .name = field.at("name"), .is_zoneless = field.at("type") == "timestamp"};
  Json nested = Json::array();
  for (const Json& entry : mapping) {
    if (entry.value("field-id", Json()) != tree.id) continue;
    tree.mapped_names = entry.at("names").get<std::vector<std::string>>();
    nested = entry.value("fields", nested);
  }
  for (const Json& member : members_of(field.at("type"))) tree.children.push_back(id_tree(member, nested));
  return tree;
}

// Returns an empty string for a nested type, or for one that format version 2 lacks.
std::string primitive_type_for(const ColumnType& type) {
  switch (type.kind) {
    case ColumnKind::Bool: return "boolean";
    case ColumnKind::Int: return type.width == 64 ? "long" : "int";
    case ColumnKind::Uint: return type.width < 32 ? "int" : "";
    case ColumnKind::Float: return type.width == 64 ? "double" : "float";
    case ColumnKind::Utf8:
    case ColumnKind::LargeUtf8:
    case ColumnKind::Json: return "string";
    case ColumnKind::Binary: return "binary";
    case ColumnKind::Timestamp: return type.scale > 6 ? "" : type.is_zoneless ? "timestamp" : "timestamptz";
    case ColumnKind::Date: return "date";
    case ColumnKind::Decimal: return fmt::format("decimal({}, {})", type.width, type.scale);
    case ColumnKind::Time: return "time";
    case ColumnKind::Uuid: return "uuid";
    default: return {};
  }
}

bool can_promote(const std::string& from, const std::string& to) {
  const auto first = decimal_of(from);
  const auto second = decimal_of(to);
  if (first && second) return first->scale == second->scale && first->precision <= second->precision;
  return (from == "int" && to == "long") || (from == "float" && to == "double");
}

struct TypeTolerance {
  bool allow_narrower = false;   // A file may hold a narrower type than the table's.
  bool allow_promotion = false;  // The table's type may be promoted.
};

// Whether a field of `table_type` can store the column. It promotes `table_type` if that is needed and allowed.
bool accepts(Json& table_type, const ColumnType& column_type, TypeTolerance tolerance) {
  if (table_type.is_string()) {
    const std::string declared = table_type;
    const std::string incoming = primitive_type_for(column_type);
    // An instant goes into a column with no zone as its time in UTC. Rows that are already stored keep what they have.
    const bool is_rewrite = tolerance.allow_narrower && !tolerance.allow_promotion;
    if (declared.starts_with("timestamp") && incoming.starts_with("timestamp") &&
        (declared == "timestamp" || is_rewrite))
      return true;
    if (declared == incoming ||
        (can_promote(incoming, declared) && (tolerance.allow_narrower || can_promote(declared, incoming))))
      return true;
    if (!tolerance.allow_promotion || !can_promote(declared, incoming)) return false;
    table_type = incoming;
    return true;
  }
  if (table_type.at("type") == "list") {
    if (column_type.kind == ColumnKind::Embedding)
      return accepts(table_type["element"], ColumnType::of(ColumnKind::Float, 32), tolerance);
    return column_type.kind == ColumnKind::List && accepts(table_type["element"], column_type.element(), tolerance);
  }
  if (table_type.at("type") == "map") {
    return column_type.kind == ColumnKind::Map && accepts(table_type["key"], column_type.key(), tolerance) &&
           accepts(table_type["value"], column_type.value(), tolerance);
  }
  Json& members = table_type["fields"];
  if (column_type.kind != ColumnKind::Struct || members.size() != column_type.children.size()) return false;
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (members[i].at("name") != column_type.children[i].name ||
        !accepts(members[i]["type"], column_type.children[i].type, tolerance))
      return false;
  }
  return true;
}

bool has_required_field(const Json& field) {
  return field.at("required") || std::ranges::any_of(members_of(field.at("type")), has_required_field);
}

void add_field_names(const Json& fields, const std::string& prefix, FieldNamesById& names) {
  for (const Json& field : fields) {
    const std::string name = prefix + field.at("name").get<std::string>();
    names[field.at("id").dump()] = name;
    add_field_names(members_of(field.at("type")), name + ".", names);
  }
}

}  // namespace

const Json* find_field(const Json& fields, const std::string& name) {
  for (const Json& field : fields) {
    if (base::lower(field.at("name").get_ref<const std::string&>()) == base::lower(name)) return &field;
  }
  return nullptr;
}

std::vector<FieldId> ids_to_read(const TableMetadata& metadata, const Json& fields) {
  const std::string text = metadata.property("schema.name-mapping.default");
  const Json mapping = text.empty() ? Json::array() : Json::parse(text);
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

std::set<int> layout_ids(const TableMetadata& metadata) {
  std::set<int> ids;
  for (const char* list : {"partition-specs", "sort-orders"}) {
    for (const Json& each : metadata.json.at(list)) {
      for (const Json& field : each.at("fields")) ids.insert(field.at("source-id").get<int>());
    }
  }
  return ids;
}

std::set<int> clustered_ids(const TableMetadata& metadata) { return ids_in(metadata, kClusteredFieldsKey); }

void record_clustering(TableMetadata& metadata, const std::vector<storage::DataFile>& files) {
  std::set<int> ids = clustered_ids(metadata);
  for (const storage::DataFile& file : files) {
    for (const std::string& name : file.sorted_by) {
      if (const Json* field = find_field(metadata.schema().at("fields"), name)) ids.insert(field->at("id").get<int>());
    }
  }
  if (!ids.empty()) metadata.json["properties"][kClusteredFieldsKey] = fmt::format("{}", fmt::join(ids, ","));
}

FieldNamesById field_names_by_id(const Json& fields) {
  FieldNamesById names;
  add_field_names(fields, "", names);
  return names;
}

bool preserves_field_names(const FieldNamesById& earlier, const FieldNamesById& now) {
  return std::ranges::includes(now, earlier);
}

SchemaUpdate::SchemaUpdate(std::string table, const TableMetadata& metadata)
    : table_(std::move(table)),
      before_(metadata.schema().at("fields")),
      fields_(before_),
      last_id_before_(metadata.json.at("last-column-id")),
      last_id_(last_id_before_),
      managed_ids_(ids_in(metadata, kManagedFieldsKey)),
      pinned_ids_(metadata.schema().value("identifier-field-ids", std::set<int>())) {
  pinned_ids_.merge(layout_ids(metadata));
}

void SchemaUpdate::restore_fields(const TableMetadata& metadata, const Json& snapshot) {
  Json snapshot_fields = fields_as_of(metadata, snapshot);
  for (const Json& field : fields_) {
    if (!pinned_ids_.contains(field.at("id")) || find_in(snapshot_fields, "id", field.at("id")) != nullptr) continue;
    fail_state("`{}` had another type then, and the Iceberg table `{}` is now partitioned or sorted by it",
               base::printable(field.at("name").get<std::string>()), table_);
  }
  fields_ = std::move(snapshot_fields);
}

Json SchemaUpdate::new_type(const ColumnType& type, const std::string& column) {
  if (base::is_any_of(type.kind, ColumnKind::List, ColumnKind::Embedding)) {
    Json list = {{"type", "list"}, {"element-id", ++last_id_}, {"element-required", false}};
    list["element"] = type.kind == ColumnKind::List ? new_type(type.element(), column) : Json("float");
    return list;
  }
  if (type.kind == ColumnKind::Map) {
    Json map = {{"type", "map"}, {"key-id", ++last_id_}, {"value-id", ++last_id_}, {"value-required", false}};
    map["key"] = new_type(type.key(), column);
    map["value"] = new_type(type.value(), column);
    return map;
  }
  if (type.kind == ColumnKind::Struct) {
    Json members = Json::array();
    for (const cel::Field& member : type.children) members.push_back(new_field(member));
    return {{"type", "struct"}, {"fields", members}};
  }
  std::string primitive = primitive_type_for(type);
  if (primitive.empty()) {
    fail_state("`{}` holds {}, which stipule cannot store in the Iceberg table `{}`; give it another type with --type",
               base::printable(column), type.name(), table_);
  }
  return primitive;
}

Json SchemaUpdate::new_field(const cel::Field& column) {
  Json field = {{"id", ++last_id_}, {"name", column.name}, {"required", false}};
  field["type"] = new_type(column.type, column.name);
  return field;
}

bool SchemaUpdate::can_drop(const Json& field) const {
  const int id = field.at("id");
  return managed_ids_.contains(id) && !pinned_ids_.contains(id);
}

void SchemaUpdate::drop_all_but(const cel::Schema& columns) {
  Json kept = Json::array();
  for (const Json& field : fields_) {
    const cel::Field* column = cel::find_column(columns, field.at("name").get<std::string>());
    Json type = field.at("type");
    if (!can_drop(field) || (column != nullptr && accepts(type, column->type, {.allow_promotion = true})))
      kept.push_back(field);
  }
  fields_ = kept;
}

FieldId SchemaUpdate::id_for(const cel::Field& column, RowOrigin origin) {
  if (find_field(fields_, column.name) == nullptr) {
    if (origin == RowOrigin::Existing)
      fail_for_caller(ErrorCode::Conflict, "write conflict: the columns of `{}` have changed", table_);
    managed_ids_.insert(fields_.emplace_back(new_field(column)).at("id").get<int>());
  }
  Json& field = *std::ranges::find(fields_, *find_field(fields_, column.name));
  const bool is_new = origin != RowOrigin::Existing;
  const bool managed = is_managed(field.at("id"));
  if (!accepts(field["type"], column.type,
               {.allow_narrower = !is_new || managed, .allow_promotion = is_new && managed})) {
    fail_input("the Iceberg table `{}` holds `{}` as {}, and cannot take it as {}", table_,
               base::printable(column.name), base::excerpt(base::compact_json(field.at("type"))), column.type.name());
  }
  if (is_new && field.at("type").is_object() && has_required_field(field)) {
    fail_state("the Iceberg table `{}` forbids nulls in the nested column `{}`, which stipule cannot check", table_,
               base::printable(column.name));
  }
  return id_tree(field, Json::array());
}

std::vector<FieldId> SchemaUpdate::ids_for(const cel::Schema& columns, RowOrigin origin) {
  if (origin == RowOrigin::Overwriting) drop_all_but(columns);
  std::vector<FieldId> ids;
  int calculation = base::kFirstCalculationId;
  for (const cel::Field& column : columns) {
    if (!cel::is_stored_name(column.name)) {
      ids.push_back(id_for(column, origin));
      continue;
    }
    FieldId* level = &ids.emplace_back(calculation++);
    for (const ColumnType* type = &column.type; type->kind == ColumnKind::List; type = &type->element())
      level = &level->children.emplace_back(calculation++);
    if (column.type.kind == ColumnKind::Embedding) level->children.emplace_back(calculation++);
  }
  for (const Json& field : origin == RowOrigin::Existing ? Json::array() : fields_) {
    const std::string name = field.at("name");
    if (field.at("required") && cel::find_column(columns, name) == nullptr)
      fail_input("the Iceberg table `{}` requires `{}`, which these rows lack", table_, base::printable(name));
  }
  return ids;
}

void SchemaUpdate::rebase(const TableMetadata& metadata) {
  const SchemaUpdate latest(table_, metadata);
  if (latest.before_ == before_ && latest.last_id_before_ == last_id_before_) return;
  // The comparison ignores the order of a field's JSON members, in which writers differ.
  if (fields_ != before_ && nlohmann::json(fields_) != nlohmann::json(latest.before_))
    fail_for_caller(ErrorCode::Conflict,
                    "write conflict: another writer changed the columns of `{}`; nothing was written", table_);
  *this = latest;
}

void SchemaUpdate::apply_to(TableMetadata& metadata) const {
  metadata.set_current_schema(fields_);
  metadata.json["last-column-id"] = last_id_;
  if (!managed_ids_.empty())
    metadata.json["properties"][kManagedFieldsKey] = fmt::format("{}", fmt::join(managed_ids_, ","));
}

}  // namespace stipule::iceberg
