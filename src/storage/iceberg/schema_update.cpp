#include "storage/iceberg/schema_update.hpp"

#include "base/strings.hpp"
#include "cel/sql.hpp"
#include "cel/tree.hpp"
#include "storage/iceberg/primitive_values.hpp"
#include "text/cells.hpp"

namespace stipule::iceberg {
namespace {

using base::FieldId;
using cel::ColumnType;
using cel::Storage;
using storage::Origin;

constexpr const char* kOwnFields = "peql.own-field-ids";
constexpr const char* kClusteredFields = "peql.clustered-field-ids";

std::set<int> ids_in(const Metadata& metadata, const char* property) {
  std::set<int> ids;
  for (const std::string& id : base::split(metadata.property(property), ',')) {
    if (const auto number = text::parse_int(id)) ids.insert(static_cast<int>(*number));
  }
  return ids;
}

// A list's element, a map's key and value, or a struct's fields, each in the form of a field.
Json members_of(const Json& type) {
  if (!type.is_object()) return Json::array();
  if (type.at("type") == "struct") return type.at("fields");
  Json members = Json::array();
  for (const std::string part : {"element", "key", "value"}) {
    if (!type.contains(part)) continue;
    members.push_back({{"id", type.at(part + "-id")},
                       {"name", part},
                       {"type", type.at(part)},
                       {"required", type.value(part + "-required", true)}});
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

// Empty for a type that is nested, or that version 2 lacks.
std::string primitive_for(const ColumnType& type) {
  switch (type.storage) {
    case Storage::Bool: return "boolean";
    case Storage::Int: return type.width == 64 ? "long" : "int";
    case Storage::Uint: return type.width < 32 ? "int" : "";
    case Storage::Float: return type.width == 64 ? "double" : "float";
    case Storage::Utf8:
    case Storage::LargeUtf8: return "string";
    case Storage::Binary: return "binary";
    case Storage::Timestamp: return type.scale <= 6 ? "timestamptz" : "";
    case Storage::Date: return "date";
    case Storage::Decimal: return fmt::format("decimal({}, {})", type.width, type.scale);
    case Storage::Opaque: return base::is_any_of(type.sql, "TIME", "UUID") ? base::lower(type.sql) : "";
    default: return {};
  }
}

bool widens_to(const std::string& from, const std::string& to) {
  const auto first = decimal_of(from);
  const auto second = decimal_of(to);
  if (first && second) return first->scale == second->scale && first->precision <= second->precision;
  return (from == "int" && to == "long") || (from == "float" && to == "double");
}

bool holds_struct(const Json& type) {
  const auto member_does = [](const Json& member) { return holds_struct(member.at("type")); };
  return type.is_object() && (type.at("type") == "struct" || std::ranges::any_of(members_of(type), member_does));
}

struct Leeway {
  bool narrower = false;  // A file may hold a narrower type than the table's.
  bool wider = false;     // The table's type may be widened.
};

bool takes(Json& held, const ColumnType& given, Leeway leeway) {
  if (held.is_string()) {
    const std::string own = held == "timestamp" ? "timestamptz" : held.get<std::string>();
    const std::string wanted = primitive_for(given);
    if (own == wanted || (widens_to(wanted, own) && (leeway.narrower || widens_to(own, wanted)))) return true;
    if (!leeway.wider || !widens_to(own, wanted)) return false;
    held = wanted;
    return true;
  }
  if (held.at("type") == "list") {
    if (given.storage == Storage::Embedding) return takes(held["element"], ColumnType::of(Storage::Float, 32), leeway);
    return given.storage == Storage::List && takes(held["element"], given.element(), leeway);
  }
  // A map is carried over unread, so the members of a struct in it could not be matched to their ids.
  if (held.at("type") == "map")
    return leeway.narrower && !leeway.wider && given.sql.starts_with("MAP(") && !holds_struct(held);
  Json& members = held["fields"];
  if (given.storage != Storage::Struct || members.size() != given.children.size()) return false;
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (members[i].at("name") != given.children[i].name || !takes(members[i]["type"], given.children[i].type, leeway))
      return false;
  }
  return true;
}

bool requires_anything(const Json& field) {
  return field.at("required") || std::ranges::any_of(members_of(field.at("type")), requires_anything);
}

void add_meanings(const Json& fields, const std::string& prefix, Meanings& meanings) {
  for (const Json& field : fields) {
    const std::string name = prefix + field.at("name").get<std::string>();
    meanings[field.at("id").dump()] = name;
    add_meanings(members_of(field.at("type")), name + ".", meanings);
  }
}

}  // namespace

const Json* find_field(const Json& fields, const std::string& name) {
  for (const Json& field : fields) {
    if (base::lower(field.at("name").get_ref<const std::string&>()) == base::lower(name)) return &field;
  }
  return nullptr;
}

std::vector<FieldId> ids_to_read(const Metadata& metadata, const Json& fields) {
  const std::string text = metadata.property("schema.name-mapping.default");
  const Json mapping = text.empty() ? Json::array() : Json::parse(text);
  std::vector<FieldId> ids;
  for (const Json& field : fields) ids.push_back(id_tree(field, mapping));
  return ids;
}

Json fields_as_of(const Metadata& metadata, const Json& snapshot) {
  Json fields = metadata.schema().at("fields");
  const Json* then = find_in(metadata.json.at("schemas"), "schema-id", snapshot.value("schema-id", Json()));
  if (then == nullptr || &snapshot == metadata.current()) return fields;
  for (const Json& old : then->at("fields")) {
    if (find_in(fields, "id", old.at("id")) != nullptr) continue;
    const Json* namesake = find_field(fields, old.at("name"));
    if (namesake == nullptr) {
      fields.push_back(old);
    } else if (find_in(then->at("fields"), "id", namesake->at("id")) == nullptr) {
      *std::ranges::find(fields, *namesake) = old;
    }
  }
  return fields;
}

std::set<int> layout_ids(const Metadata& metadata) {
  std::set<int> ids;
  for (const char* list : {"partition-specs", "sort-orders"}) {
    for (const Json& each : metadata.json.at(list)) {
      for (const Json& field : each.at("fields")) ids.insert(field.at("source-id").get<int>());
    }
  }
  return ids;
}

std::set<int> clustered_ids(const Metadata& metadata) { return ids_in(metadata, kClusteredFields); }

void record_clustering(Metadata& metadata, const std::vector<storage::DataFile>& files) {
  std::set<int> ids = clustered_ids(metadata);
  for (const storage::DataFile& file : files) {
    for (const std::string& name : file.sorted_by) {
      if (const Json* field = find_field(metadata.schema().at("fields"), name)) ids.insert(field->at("id").get<int>());
    }
  }
  if (!ids.empty()) metadata.json["properties"][kClusteredFields] = fmt::format("{}", fmt::join(ids, ","));
}

Meanings meanings_of(const Json& fields) {
  Meanings meanings;
  add_meanings(fields, "", meanings);
  return meanings;
}

bool still_hold(const Meanings& earlier, const Meanings& now) { return std::ranges::includes(now, earlier); }

SchemaChange::SchemaChange(std::string table, const Metadata& metadata)
    : table_(std::move(table)),
      before_(metadata.schema().at("fields")),
      fields_(before_),
      last_id_before_(metadata.json.at("last-column-id")),
      last_id_(last_id_before_),
      own_(ids_in(metadata, kOwnFields)),
      pinned_(metadata.schema().value("identifier-field-ids", std::set<int>())) {
  pinned_.merge(layout_ids(metadata));
}

void SchemaChange::go_back_to(const Metadata& metadata, const Json& snapshot) {
  Json then = fields_as_of(metadata, snapshot);
  for (const Json& field : fields_) {
    if (!pinned_.contains(field.at("id")) || find_in(then, "id", field.at("id")) != nullptr) continue;
    fail_invalid("`{}` had another type then, and the Iceberg table `{}` is now partitioned or sorted by it",
                 base::printable(field.at("name").get<std::string>()), table_);
  }
  fields_ = std::move(then);
}

Json SchemaChange::new_type(const ColumnType& type, const std::string& column) {
  if (base::is_any_of(type.storage, Storage::List, Storage::Embedding)) {
    Json list = {{"type", "list"}, {"element-id", ++last_id_}, {"element-required", false}};
    list["element"] = type.storage == Storage::List ? new_type(type.element(), column) : Json("float");
    return list;
  }
  if (type.storage == Storage::Struct) {
    Json members = Json::array();
    for (const cel::Field& member : type.children) members.push_back(new_field(member));
    return {{"type", "struct"}, {"fields", members}};
  }
  std::string primitive = primitive_for(type);
  if (primitive.empty()) {
    fail_invalid(
        "`{}` holds {}, which stipule cannot store in the Iceberg table `{}`; give it another type with --type",
        base::printable(column), type.name(), table_);
  }
  return primitive;
}

Json SchemaChange::new_field(const cel::Field& column) {
  Json field = {{"id", ++last_id_}, {"name", column.name}, {"required", false}};
  field["type"] = new_type(column.type, column.name);
  return field;
}

bool SchemaChange::can_drop(const Json& field) const {
  const int id = field.at("id");
  return own_.contains(id) && !pinned_.contains(id);
}

void SchemaChange::drop_all_but(const cel::Schema& columns) {
  Json kept = Json::array();
  for (const Json& field : fields_) {
    const cel::Field* column = cel::find_column(columns, field.at("name").get<std::string>());
    Json type = field.at("type");
    if (!can_drop(field) || (column != nullptr && takes(type, column->type, {.wider = true}))) kept.push_back(field);
  }
  fields_ = kept;
}

FieldId SchemaChange::id_for(const cel::Field& column, Origin origin) {
  if (find_field(fields_, column.name) == nullptr) {
    if (origin == Origin::Stored) fail(ErrorKind::Conflict, "write conflict: the columns of `{}` have changed", table_);
    own_.insert(fields_.emplace_back(new_field(column)).at("id").get<int>());
  }
  Json& field = *std::ranges::find(fields_, *find_field(fields_, column.name));
  const bool is_new = origin != Origin::Stored;
  const bool own = is_own(field.at("id"));
  if (!takes(field["type"], column.type, {.narrower = !is_new || own, .wider = is_new && own})) {
    fail_invalid("the Iceberg table `{}` holds `{}` as {}, and cannot take it as {}", table_,
                 base::printable(column.name), base::excerpt(base::compact(field.at("type"))), column.type.name());
  }
  if (is_new && field.at("type").is_object() && requires_anything(field)) {
    fail_invalid("the Iceberg table `{}` forbids nulls in the nested column `{}`, which stipule cannot check", table_,
                 base::printable(column.name));
  }
  return id_tree(field, Json::array());
}

std::vector<FieldId> SchemaChange::ids_for(const cel::Schema& columns, Origin origin) {
  if (origin == Origin::Replacing) drop_all_but(columns);
  std::vector<FieldId> ids;
  int calculation = base::kFirstCalculationId;
  for (const cel::Field& column : columns) {
    if (!cel::is_stored_name(column.name)) {
      ids.push_back(id_for(column, origin));
      continue;
    }
    FieldId* level = &ids.emplace_back(calculation++);
    for (const ColumnType* type = &column.type; type->storage == Storage::List; type = &type->element())
      level = &level->children.emplace_back(calculation++);
    if (column.type.storage == Storage::Embedding) level->children.emplace_back(calculation++);
  }
  for (const Json& field : origin == Origin::Stored ? Json::array() : fields_) {
    const std::string name = field.at("name");
    if (field.at("required") && cel::find_column(columns, name) == nullptr)
      fail_invalid("the Iceberg table `{}` requires `{}`, which these rows lack", table_, base::printable(name));
  }
  return ids;
}

void SchemaChange::follow(const Metadata& metadata) {
  const SchemaChange fresh(table_, metadata);
  if (fresh.before_ == before_ && fresh.last_id_before_ == last_id_before_) return;
  // Writers differ in the order of a field's members.
  if (fields_ != before_ && nlohmann::json(fields_) != nlohmann::json(fresh.before_))
    fail(ErrorKind::Conflict, "write conflict: another writer changed the columns of `{}`; nothing was written",
         table_);
  *this = fresh;
}

void SchemaChange::apply_to(Metadata& metadata) const {
  metadata.use_schema(fields_);
  metadata.json["last-column-id"] = last_id_;
  if (!own_.empty()) metadata.json["properties"][kOwnFields] = fmt::format("{}", fmt::join(own_, ","));
}

}  // namespace stipule::iceberg
