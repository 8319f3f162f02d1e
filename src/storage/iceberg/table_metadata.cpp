#include "storage/iceberg/table_metadata.hpp"

#include <charconv>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {
namespace {

constexpr int kMaxMetadataDepth = 200;

bool is_deeper_than(const Json& json, int levels) {
  return json.is_structured() &&
         (levels == 0 || std::ranges::any_of(json, [&](const Json& each) { return is_deeper_than(each, levels - 1); }));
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

Json predecessor_of(const Json& snapshot) {
  const auto replaced = text::parse_int(summary_of(snapshot, kReplacedKey));
  return replaced ? Json(*replaced) : snapshot.value("parent-snapshot-id", Json());
}

TableMetadata TableMetadata::decode(const storage::FileContents& file) {
  return base::decode_checked(file.path, [&] {
    TableMetadata metadata{.json = Json::parse(file.text)};
    Json& json = metadata.json;
    if (is_deeper_than(json, kMaxMetadataDepth)) base::fail_damaged(file.path, "it is nested too deeply");
    if (json.contains("view-uuid")) fail_state("`{}` is an Iceberg view, not a table", file.path.string());
    if (json.at("format-version") != 2) {
      fail_state("`{}` is of Iceberg's format version {}, and stipule takes only version 2",
                 base::printable(file.path.string()), json.at("format-version").get<int>());
    }
    for (const char* list : {"snapshots", "snapshot-log", "metadata-log"}) {
      if (json[list].is_null()) json[list] = Json::array();
    }
    for (const char* map : {"properties", "refs"}) {
      if (json[map].is_null()) json[map] = Json::object();
    }
    return metadata;
  });
}

TableMetadata TableMetadata::for_new_table(const std::string& location) {
  TableMetadata metadata{.json = Json::parse(R"({
    "format-version": 2, "last-sequence-number": 0, "last-updated-ms": 0, "last-column-id": 0, "current-schema-id": 0,
    "schemas": [{"type": "struct", "schema-id": 0, "fields": []}], "default-spec-id": 0, "partition-specs": [],
    "last-partition-id": 999, "default-sort-order-id": 0, "sort-orders": [{"order-id": 0, "fields": []}],
    "properties": {}, "refs": {}, "snapshots": [], "snapshot-log": [], "metadata-log": []})")};
  metadata.json.update({{"table-uuid", base::random_uuid()}, {"location", location}});
  return metadata;
}

std::string TableMetadata::location() const {
  const std::string stored = json.at("location");
  return stored.substr(0, stored.find_last_not_of('/') + 1);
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
  // Damaged metadata may have a cycle.
  for (std::size_t remaining = json.at("snapshots").size(); from != nullptr && remaining > 0; --remaining) {
    if (predicate(*from)) return from;
    from = find_in(json.at("snapshots"), "snapshot-id", from->value("parent-snapshot-id", Json()));
  }
  return nullptr;
}

TableMetadata TableMetadata::successor() const {
  TableMetadata next = *this;
  int version = -1;
  const std::string name = url.substr(url.rfind('/') + 1);
  std::from_chars(name.data(), name.data() + name.size(), version);
  next.url = fmt::format("{}/metadata/{:05}-{}.metadata.json", location(), version + 1, base::random_uuid());
  const std::int64_t updated = json.at("last-updated-ms");
  if (!url.empty()) next.json["metadata-log"].push_back({{"metadata-file", url}, {"timestamp-ms", updated}});
  next.json["last-updated-ms"] = std::max(base::now() / 1000, updated + 1);
  return next;
}

void TableMetadata::set_current_schema(const Json& fields) {
  if (schema().at("fields") == fields) return;
  Json changed = schema();
  if (changed.at("fields").empty()) json["schemas"].clear();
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
  json["refs"]["main"].update({{"snapshot-id", id}, {"type", "branch"}});
  json["snapshot-log"].push_back({{"snapshot-id", id}, {"timestamp-ms", snapshot.at("timestamp-ms")}});
  json["snapshots"].push_back(std::move(snapshot));
}

}  // namespace stipule::iceberg
