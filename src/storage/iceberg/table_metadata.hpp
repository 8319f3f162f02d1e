// An Iceberg table's metadata file. Members that stipule does not know are carried over unchanged.
#pragma once

#include <functional>

#include "base/json.hpp"
#include "io/uri.hpp"

namespace stipule::iceberg {

using base::Json;

// Keys of a snapshot's summary.
constexpr const char* kWriteKey = "peql.write";
constexpr const char* kWrittenAtKey = "peql.written-at-micros";
// A restore is a child of the snapshot that it brings back. This key names the snapshot that was current before it.
constexpr const char* kReplacedKey = "peql.replaced-snapshot-id";
// A table property: the time at which the last vacuum's current snapshot had become current. No restore goes back past
// it.
constexpr const char* kHistoryStartKey = "peql.history-start-ms";

// Returns the element of an array that has this value under `key`, or null.
const Json* find_in(const Json& array, const char* key, const Json& value);
// Returns a value of the snapshot's summary, or an empty string if the key is absent.
std::string summary_of(const Json& snapshot, const char* key);
bool has_delete_files(const Json& snapshot);
// Returns the id of the snapshot that was current before this one, or null for the first.
Json predecessor_of(const Json& snapshot);

struct TableMetadata {
  // `url` is where the JSON is stored. What format version 1 lacks is filled in as later versions have it.
  static TableMetadata decode(std::string url, Json json);
  static TableMetadata for_new_table(const std::string& location);

  // Throws if the table's folders are on this machine, and whoever named them is not.
  void require_reachable_from(const io::Uri& origin) const;

  [[nodiscard]] int format_version() const { return json.at("format-version"); }
  [[nodiscard]] std::string location() const;
  // Where new files go.
  [[nodiscard]] std::string data_folder() const { return folder("write.data.path", "data"); }
  [[nodiscard]] std::string metadata_folder() const { return folder("write.metadata.path", "metadata"); }
  // The folder for the files that stipule keeps beside Iceberg's metadata: commits, manifests and intents.
  [[nodiscard]] std::string sidecar_folder() const { return location() + "/metadata/peql"; }
  [[nodiscard]] std::string property(const std::string& key) const;

  [[nodiscard]] const Json& schema() const;
  [[nodiscard]] const Json& spec(int id) const;
  [[nodiscard]] const Json* snapshot(std::int64_t id) const { return find_in(json.at("snapshots"), "snapshot-id", id); }
  [[nodiscard]] const Json* current() const;
  // Returns the first match among `from` and its ancestors, nearest first, or null.
  const Json* find_ancestor(const Json* from, const std::function<bool(const Json&)>& predicate) const;

  // Returns a copy with the next version's URL and time, to be changed and committed.
  [[nodiscard]] TableMetadata successor() const;
  void set_current_schema(const Json& fields);
  // Returns the id of the spec that has exactly these identity fields, and adds that spec if there is none.
  int ensure_identity_spec(const std::vector<Json>& columns);
  void add_snapshot(Json snapshot);

  std::string url;  // Empty for a table that has yet to be created.
  Json json;

 private:
  [[nodiscard]] std::string folder(const std::string& property_name, const std::string& name) const;
};

// Parses a metadata file or a catalog's answer. It throws an exception of the JSON library, or an error that names
// `origin`.
Json parse_metadata_json(const std::string& origin, const std::string& text);

}  // namespace stipule::iceberg
