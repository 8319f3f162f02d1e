// A table's metadata file. What stipule does not know in it is carried over as it is.
#pragma once

#include <functional>

#include "storage/iceberg/avro_file.hpp"

namespace stipule::iceberg {

// Keys of a snapshot's summary.
constexpr const char* kWriteKey = "peql.write";
constexpr const char* kWrittenAtKey = "peql.written-at-micros";
// A restore is a child of the snapshot that it brings back. This names the one that was current before it.
constexpr const char* kReplacedKey = "peql.replaced-snapshot-id";
// A table property: when the snapshot that the last vacuum found had become current. No restore goes back past it.
constexpr const char* kHistoryStartKey = "peql.history-start-ms";

// The element of an array that has this value under `key`, or null.
const Json* find_in(const Json& array, const char* key, const Json& value);
// Empty if the snapshot's summary lacks the key.
std::string summary_of(const Json& snapshot, const char* key);
// The id of the snapshot whose place it took; null for the first.
Json predecessor_of(const Json& snapshot);

struct Metadata {
  // Refuses any format version but 2.
  static Metadata decode(const storage::StoredText& file);
  static Metadata of_new_table(const std::string& location);

  [[nodiscard]] std::string location() const;
  // Of what stipule keeps beside the table's own metadata.
  [[nodiscard]] std::string own_folder() const { return location() + "/metadata/peql"; }
  [[nodiscard]] std::string property(const std::string& key) const;

  [[nodiscard]] const Json& schema() const;
  [[nodiscard]] const Json& spec(int id) const;
  [[nodiscard]] const Json* snapshot(std::int64_t id) const { return find_in(json.at("snapshots"), "snapshot-id", id); }
  [[nodiscard]] const Json* current() const;
  // Tries the snapshot, and then its ancestors from the nearest. Null if none is wanted.
  const Json* find_ancestor(const Json* from, const std::function<bool(const Json&)>& is_wanted) const;

  // The same table, to be changed and stored under a new URL.
  [[nodiscard]] Metadata successor() const;
  void use_schema(const Json& fields);
  // The id of the spec that has exactly these identity fields, which is added if there is none.
  int identity_spec(const std::vector<Json>& columns);
  void add_snapshot(Json snapshot);

  std::string url;  // Empty for a table that is yet to be made.
  Json json;
};

}  // namespace stipule::iceberg
