#include "storage/iceberg/table_metadata.hpp"

#include <charconv>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "storage/file_reach.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {
namespace {

constexpr int kMaxMetadataDepth = 200;

void fill_in_version_1(Json& json) {
  if (!json.contains("schemas") || !json.contains("current-schema-id")) {
    Json schema = json.at("schema");
    schema.emplace("schema-id", 0);
    json.update({{"current-schema-id", schema.at("schema-id")}, {"schemas", Json::array({schema})}});
  }
  if (!json.contains("partition-specs")) {
    const Json spec = {{"spec-id", 0}, {"fields", json.at("partition-spec")}};
    json.update({{"default-spec-id", 0}, {"partition-specs", Json::array({spec})}});
  }
}

int next_id(const Json& array, const char* key) {
  int next = 0;
  for (const Json& each : array) next = std::max(next, each.at(key).get<int>() + 1);
  return next;
}

const Json& require_found(const Json* found, const TableMetadata& metadata, std::string_view what) {
  if (found == nullptr) base::fail_damaged(metadata.url, fmt::format("it names {} that it does not hold", what));
  return *found;
}

}  // namespace

const Json* find_in(const Json& array, const char* key, const Json& value) {
  for (const Json& each : array) {
    if (each.at(key) == value) return &each;
  }
  return nullptr;
}

std::string summary_of(const Json& snapshot, const char* key) {
  return snapshot.contains("summary") ? snapshot.at("summary").value(key, "") : "";
}

bool has_delete_files(const Json& snapshot) {
  return !base::is_any_of(summary_of(snapshot, "total-delete-files"), "", "0");
}

Json predecessor_of(const Json& snapshot) {
  const auto replaced = text::parse_int(summary_of(snapshot, kReplacedKey));
  return replaced ? Json(*replaced) : snapshot.value("parent-snapshot-id", Json());
}

Json parse_metadata_json(const std::string& origin, const std::string& text) {
  return base::parse_stored_json(origin, text, kMaxMetadataDepth);
}

TableMetadata TableMetadata::decode(std::string url, Json json) {
  base::decode_checked(url, [&] {
    if (json.contains("view-uuid")) fail_state("`{}` is an Iceberg view, not a table", base::printable(url));
    const Json version = json.at("format-version");
    if (!base::is_any_of(version, 1, 2, 3)) {
      fail_state("`{}` is of Iceberg's format version {}, and stipule reads versions 1 to 3", base::printable(url),
                 base::excerpt(version.dump()));
    }
    if (version == 1) fill_in_version_1(json);
    for (const char* list : {"snapshots", "snapshot-log", "metadata-log", "partition-specs", "sort-orders"}) {
      if (json[list].is_null()) json[list] = Json::array();
    }
    for (const char* map : {"properties", "refs"}) {
      if (json[map].is_null()) json[map] = Json::object();
    }
    if (json.at("properties").contains("encryption.key-id"))
      fail_state("`{}` is of a table with Iceberg's encryption, which stipule does not support", base::printable(url));
  });
  TableMetadata metadata{std::move(url), std::move(json)};
  base::decode_checked(metadata.url, [&] {
    for (const std::string& origin : {metadata.url, metadata.location()}) {
      if (const auto uri = io::Uri::parse(origin)) metadata.require_reachable_from(*uri);
    }
  });
  return metadata;
}

void TableMetadata::require_reachable_from(const io::Uri& origin) const {
  for (const std::string& folder : {location(), data_folder(), metadata_folder()})
    storage::require_reachable_from(origin, folder);
}

TableMetadata TableMetadata::for_new_table(const std::string& location) {
  TableMetadata metadata{.json = Json::parse(R"({
    "format-version": 2, "last-sequence-number": 0, "last-updated-ms": 0, "last-column-id": 0, "current-schema-id": 0,
    "schemas": [{"type": "struct", "schema-id": 0, "fields": []}], "default-spec-id": 0, "partition-specs": [],
    "last-partition-id": 999, "default-sort-order-id": 0, "sort-orders": [{"order-id": 0, "fields": []}],
    "properties": {"write.metadata.delete-after-commit.enabled": "true"}, "refs": {}, "snapshots": [], "snapshot-log": [], "metadata-log": []})")};
  metadata.json.update({{"table-uuid", base::random_uuid()}, {"location", location}});
  return metadata;
}

std::string TableMetadata::location() const {
  return base::without_trailing_slashes(json.at("location").get<std::string>());
}

std::string TableMetadata::folder(const std::string& property_name, const std::string& name) const {
  const std::string configured = property(property_name);
  return configured.empty() ? fmt::format("{}/{}", location(), name) : base::without_trailing_slashes(configured);
}

std::string TableMetadata::property(const std::string& key) const { return json.at("properties").value(key, ""); }

const Json& TableMetadata::schema() const {
  return require_found(find_in(json.at("schemas"), "schema-id", json.at("current-schema-id")), *this, "a schema");
}

const Json& TableMetadata::spec(int id) const {
  return require_found(find_in(json.at("partition-specs"), "spec-id", id), *this, "a partition spec");
}

const Json* TableMetadata::current() const {
  const Json id = json.value("current-snapshot-id", Json());
  return id.is_null() || id == -1 ? nullptr : &require_found(snapshot(id), *this, "a snapshot");
}

const Json* TableMetadata::find_ancestor(const Json* from, const std::function<bool(const Json&)>& predicate) const {
  if (from == nullptr || predicate(*from)) return from;
  std::map<Json, const Json*> by_id;
  for (const Json& each : json.at("snapshots")) by_id.emplace(each.at("snapshot-id"), &each);
  // Each snapshot is taken out when it is reached, since damaged metadata may have a cycle.
  while (const auto parent = by_id.extract(from->value("parent-snapshot-id", Json()))) {
    from = parent.mapped();
    if (predicate(*from)) return from;
  }
  return nullptr;
}

TableMetadata TableMetadata::successor() const {
  TableMetadata next = *this;
  int version = -1;
  const std::string name = url.substr(url.rfind('/') + 1);
  std::from_chars(name.data(), name.data() + name.size(), version);
  next.url = fmt::format("{}/{:05}-{}.metadata.json", metadata_folder(), version + 1, base::random_uuid());
  const std::int64_t updated = json.at("last-updated-ms");
  next.json["last-updated-ms"] = std::max(base::now() / 1000, updated + 1);
  return next;
}

void TableMetadata::set_current_schema(const Json& fields) {
  if (schema().at("fields") == fields) return;
  Json changed = schema();
  if (changed.at("fields").empty()) json["schemas"].clear();
  // A catalog gives a schema that it already has its old id.
  for (const Json& earlier : json.at("schemas")) {
    if (nlohmann::json(earlier.at("fields")) != nlohmann::json(fields) ||
        earlier.value("identifier-field-ids", Json::array()) != changed.value("identifier-field-ids", Json::array()))
      continue;
    json["current-schema-id"] = earlier.at("schema-id");
    return;
  }
  changed.update({{"schema-id", next_id(json.at("schemas"), "schema-id")}, {"fields", fields}});
  json["current-schema-id"] = changed.at("schema-id");
  json["schemas"].push_back(changed);
}

int TableMetadata::ensure_identity_spec(const std::vector<Json>& columns) {
  const auto is_identity_of = [](const Json& field, const Json& column) {
    return field.at("transform") == "identity" && field.at("source-id") == column.at("id");
  };
  Json fields = Json::array();
  for (const Json& spec : json.at("partition-specs")) {
    if (std::ranges::equal(spec.at("fields"), columns, is_identity_of)) return spec.at("spec-id");
  }
  for (const Json& column : columns) {
    Json field = {{"name", column.at("name")}, {"transform", "identity"}, {"source-id", column.at("id")}};
    // A partition field keeps its id from one spec to the next.
    for (const Json& spec : json.at("partition-specs")) {
      for (const Json& existing : spec.at("fields")) {
        if (is_identity_of(existing, column)) field = existing;
      }
    }
    if (!field.contains("field-id"))
      field["field-id"] = json["last-partition-id"] = json.at("last-partition-id").get<int>() + 1;
    fields.push_back(field);
  }
  const int id = next_id(json.at("partition-specs"), "spec-id");
  json["partition-specs"].push_back({{"spec-id", id}, {"fields", fields}});
  return id;
}

void TableMetadata::add_snapshot(Json snapshot) {
  const Json id = snapshot.at("snapshot-id");
  json["last-sequence-number"] = snapshot.at("sequence-number");
  json["current-snapshot-id"] = id;
  if (snapshot.contains("first-row-id"))
    json["next-row-id"] =
        snapshot.at("first-row-id").get<std::int64_t>() + snapshot.at("added-rows").get<std::int64_t>();
  json["refs"]["main"].update({{"snapshot-id", id}, {"type", "branch"}});
  json["snapshot-log"].push_back({{"snapshot-id", id}, {"timestamp-ms", snapshot.at("timestamp-ms")}});
  json["snapshots"].push_back(std::move(snapshot));
}

}  // namespace stipule::iceberg
