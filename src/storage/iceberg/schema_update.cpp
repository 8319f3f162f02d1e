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

// Returns an empty string for a nested type, or for one that Iceberg lacks.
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
    case ColumnKind::Timestamp:
      return fmt::format("timestamp{}{}", type.is_zoneless ? "" : "tz", type.scale > 6 ? "_ns" : "");
    case ColumnKind::Date: return "date";
    case ColumnKind::Decimal: return fmt::format("decimal({}, {})", type.width, type.scale);
    case ColumnKind::Time: return "time";
    case ColumnKind::Uuid: return "uuid";
    case ColumnKind::Opaque:
      if (base::is_any_of(type.sql, "GEOMETRY", "GEOMETRY('OGC:CRS84')")) return "geometry";
      return type.sql == "VARIANT" ? "variant" : "";
    default: return {};
  }
}

bool needs_version_3(const std::string& type) {
  return type.ends_with("_ns") || base::is_any_of(type, "geometry", "variant");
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

bool accepts_primitive(const std::string& declared, const ColumnType& column_type, TypeTolerance tolerance) {
  const std::string incoming = primitive_type_for(column_type);
  const bool is_rewrite = tolerance.allow_narrower && !tolerance.allow_promotion;
  // An instant goes into a column with no zone as its time in UTC. Rows that are already stored keep what they have.
  if (declared.starts_with("timestamp") && incoming.starts_with("timestamp")) {
    return (declared.ends_with("_ns") || !incoming.ends_with("_ns")) &&
           (!declared.starts_with("timestamptz") || incoming.starts_with("timestamptz") || is_rewrite);
  }
  if (declared.starts_with("timestamp")) return is_rewrite && incoming == "date";
  if (fixed_length(declared)) return incoming == "binary";
  // Coordinates are stored as they come, so they must be in the column's reference system already.
  if (declared.starts_with("geometry") || declared.starts_with("geography")) {
    const std::string crs = column_type.sql.size() > 12 ? column_type.sql.substr(10, column_type.sql.size() - 12) : "";
    const bool has_own_crs = declared.find('(') != std::string::npos;
    return column_type.sql.starts_with("GEOMETRY") &&
           (is_rewrite ||
            (has_own_crs ? base::lower(declared).find(base::lower(crs)) != std::string::npos : incoming == "geometry"));
  }
  return declared == incoming ||
         (can_promote(incoming, declared) && (tolerance.allow_narrower || can_promote(declared, incoming)));
}

// Whether a field of `table_type` can store the column. It promotes `table_type` if that is needed and allowed.
bool accepts(Json& table_type, const ColumnType& column_type, TypeTolerance tolerance) {
  if (table_type.is_string()) {
    if (accepts_primitive(table_type, column_type, tolerance)) return true;
    const std::string incoming = primitive_type_for(column_type);
    const bool is_promoted =
        table_type == "unknown" ? !incoming.empty() : tolerance.allow_promotion && can_promote(table_type, incoming);
    if (is_promoted) table_type = incoming;
    return is_promoted;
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
  return column_type.kind == ColumnKind::Struct &&
         std::ranges::all_of(column_type.children, [&](const cel::Field& part) {
           const Json* member = find_field(members, part.name);
           return member != nullptr && accepts((*std::ranges::find(members, *member))["type"], part.type, tolerance);
         });
}

// Gives the ids of the column's parts in the column's own order. The field must accept it.
FieldId id_tree_for(const Json& field, const ColumnType& type, const std::string& path) {
  FieldId tree{.id = field.at("id"), .name = field.at("name"), .is_required = field.at("required")};
  // A file that is written again keeps a date that its table has since widened.
  if (field.at("type").is_string()) tree.written_as = type.kind == ColumnKind::Date ? "date" : field.at("type");
  const Json members = members_of(field.at("type"));
  if (type.kind == ColumnKind::Embedding)
    tree.children.push_back(id_tree_for(members.at(0), ColumnType::of(ColumnKind::Float, 32), path));
  for (std::size_t i = 0; i < type.children.size(); ++i) {
    const cel::Field& part = type.children[i];
    const Json& member = type.kind == ColumnKind::Struct ? *find_field(members, part.name) : members.at(i);
    tree.children.push_back(id_tree_for(member, part.type, path + "." + member.at("name").get<std::string>()));
  }
  for (const Json& member : members) {
    const bool has_default = default_of(member, "initial-default") || default_of(member, "write-default");
    if (base::find_by(tree.children, &FieldId::id, member.at("id").get<int>()) != nullptr) continue;
    if (!has_default && !member.at("required")) continue;
    fail_input("these rows lack `{}.{}`, which the Iceberg table {}; give it its values", base::printable(path),
               base::printable(member.at("name").get<std::string>()), has_default ? "has a default for" : "requires");
  }
  return tree;
}

}  // namespace

std::set<int> managed_ids(const TableMetadata& metadata) { return ids_in(metadata, kManagedFieldsKey); }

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

SchemaUpdate::SchemaUpdate(std::string table, const TableMetadata& metadata)
    : table_(std::move(table)),
      before_(metadata.schema().at("fields")),
      fields_(before_),
      format_version_(metadata.format_version()),
      is_new_table_(metadata.url.empty()),
      last_id_before_(metadata.json.at("last-column-id")),
      last_id_(last_id_before_),
      managed_ids_(managed_ids(metadata)),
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
  if (needs_version_3(primitive) && is_new_table_) format_version_ = 3;
  if (needs_version_3(primitive) && format_version_ < 3) {
    fail_state("`{}` holds {}, which needs Iceberg's format version 3, and `{}` has version {}",
               base::printable(column), type.name(), table_, format_version_);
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
  return id_tree_for(field, column.type, column.name);
}

std::vector<storage::DefaultColumn> SchemaUpdate::default_columns(const cel::Schema& columns) const {
  std::vector<storage::DefaultColumn> found;
  for (const Json& field : fields_) {
    const std::string name = field.at("name");
    const auto value = default_of(field, "write-default");
    // A file that lacked the column would be read with its initial default.
    if (cel::find_column(columns, name) != nullptr || (!value && !default_of(field, "initial-default"))) continue;
    auto type = column_type_of(field.at("type"));
    if (!type || (value && !field.at("type").is_string())) {
      fail_input("these rows lack `{}`, whose default in the Iceberg table `{}` is nested; give it its values",
                 base::printable(name), table_);
    }
    found.push_back({{name, *type}, value});
  }
  return found;
}

std::vector<FieldId> SchemaUpdate::ids_for(const cel::Schema& columns, RowOrigin origin) {
  if (origin == RowOrigin::Overwriting) drop_all_but(columns);
  std::vector<FieldId> ids;
  int calculation = base::kFirstCalculationId;
  for (const cel::Field& column : columns) {
    if (origin == RowOrigin::Existing && format_version_ >= 3 &&
        base::is_any_of(column.name, storage::kRowIdColumn, storage::kLastUpdatedColumn)) {
      ids.emplace_back(column.name == storage::kRowIdColumn ? storage::kRowIdField : storage::kLastUpdatedField);
      continue;
    }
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
  if (format_version_ > metadata.format_version()) metadata.json["format-version"] = format_version_;
  if (!managed_ids_.empty())
    metadata.json["properties"][kManagedFieldsKey] = fmt::format("{}", fmt::join(managed_ids_, ","));
}

}  // namespace stipule::iceberg
