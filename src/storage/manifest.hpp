// What is known of one contract's data at one commit. It is derived: it can always be made again from the files.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <stipule/reports.hpp>

#include "base/json.hpp"
#include "storage/hive_partitions.hpp"

namespace stipule::storage {

struct FileFacts {
  FileEntry entry;
  base::Stamp stamp;    // As it was before the facts were read.
  Partition partition;  // The columns that the file lacks: its folders give them, or they came later and are null.
  std::map<std::string, std::string> stored_types;  // Of the columns that it holds in a narrower type.
  Counts failures;                                  // For each assert that any of its rows fail.
};

struct Decision {
  bool holds = false;
  std::int64_t decided_at = 0;
};

struct Manifest {
  std::string contract;
  std::string contract_hash;
  std::string compilation_hash;
  std::string secret_id;  // Tells one pseudonym key from another, without giving it away.
  std::optional<std::int64_t> commit;
  std::string commit_id;
  std::int64_t written_at = 0;
  std::int64_t row_count = 0;
  Counts failures;
  std::vector<std::string> breached;
  std::map<std::string, Decision> guarantees;  // As last decided over the whole data, which may have changed since.
  std::map<std::string, Scalar> stats;
  std::string data_hash;
  std::vector<Column> row_schema;
  std::vector<FileFacts> files;  // In the commit's order.

  [[nodiscard]] Counts null_counts() const;
  // False for a manifest that does not count failures file by file, as the first ones did not.
  [[nodiscard]] bool adds_up() const;
};

std::string encode(const Manifest& manifest);
Manifest decode_manifest(const base::Path& path, const base::Json& json);

// SHA-256 over a line for each file, in path order: the path, a colon and the file's own hash.
std::string data_hash(const std::vector<FileFacts>& files);

base::Json to_json(const FileEntry& entry);
base::Json to_json(const std::map<std::string, Scalar>& stats);

}  // namespace stipule::storage
