// A Delta table at one version, as the replay of its log's actions gives it.
#pragma once

#include <map>

#include "base/json.hpp"
#include "formats/hive_partitions.hpp"
#include "io/uri.hpp"

namespace stipule::delta {

using base::Json;

struct DeletionVector {
  std::string id;            // Unique in the table.
  std::string url;           // Empty if the vector is in the log itself.
  std::string inline_bytes;  // Then this is the vector.
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
  std::int64_t cardinality = 0;
};

struct ColumnStats {
  Json min;
  Json max;
  Json nulls;
};

struct AddFile {
  std::string url;
  std::int64_t bytes = 0;
  std::int64_t modified_ms = 0;
  // These two are by each column's physical name.
  formats::HivePartition partition;
  std::map<std::string, ColumnStats> stats;
  std::optional<std::int64_t> stored_rows;
  std::optional<DeletionVector> vector;

  [[nodiscard]] std::optional<std::int64_t> rows() const;
};

// What one commit says of itself.
struct CommitInfo {
  std::optional<std::int64_t> timestamp_ms;
  std::string operation;
  bool changes_data = false;
};

// Parses JSON of the log. It throws an exception of the JSON library, or an error that names `origin`.
Json parse_log_json(const std::string& origin, std::string_view text);

struct LogState {
  // These report a fault as damage to `origin`.
  CommitInfo apply_commit(const std::string& origin, std::string_view text);
  void apply(const std::string& origin, const Json& action);
  // Throws, naming the feature, if the table needs one that this reader lacks.
  void require_readable() const;

  [[nodiscard]] std::string setting(const std::string& name) const;
  [[nodiscard]] std::optional<std::int64_t> rows() const;

  io::Uri root;
  std::int64_t version = -1;
  std::string stamp;  // Tells the log's file of that version from one of a table that was made again.
  std::optional<std::int64_t> written_at;
  std::int64_t last_write = -1;  // The version that last changed data, if it is known.
  Json protocol;
  Json metadata;
  // Whether some maintenance may have sorted the rows. `ZORDER BY` leaves no record of its columns in a table's state.
  bool may_be_reordered = false;
  // By URL, and the id of the deletion vector.
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const AddFile>> files;
};

// Resolves a path of the log, which is percent-encoded and may be relative to `folder`.
std::string resolve_path(const io::Uri& root, const io::Uri& folder, const std::string& path);
// Visits each action of a JSON file of the log.
void for_each_action(const std::string& origin, std::string_view text, const std::function<void(const Json&)>& visit);

}  // namespace stipule::delta
