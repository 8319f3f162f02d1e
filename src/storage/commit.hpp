// A commit lists all of a table's data files. Readers use the newest commit and not a listing of the folder, unless the
// folder is shared with another tool.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "io/object_store.hpp"

namespace stipule::storage {

// Names of stored flags and masks. Copies share them, since most of a table's files have the same.
class Calculations {
 public:
  Calculations() = default;
  Calculations(std::set<std::string> names) : names_(std::make_shared<const std::set<std::string>>(std::move(names))) {}

  [[nodiscard]] const std::set<std::string>& names() const;
  bool operator==(const Calculations& other) const { return names_ == other.names_ || names() == other.names(); }

 private:
  std::shared_ptr<const std::set<std::string>> names_;
};

struct DataFile {
  std::string path;  // Relative to the binding.
  // The next three members are empty for an external file, which another tool wrote.
  std::string sha256;
  Calculations calculations;           // Those that it was written with.
  std::vector<std::string> sorted_by;  // The columns that a compaction ordered its rows by.
  // Set for a file of an Iceberg table that is not at `path`.
  std::string url;
  std::optional<std::int64_t> rows;  // Without the deleted ones.
  // An external file's version token, which changes when the other tool rewrites that path. It is empty if unknown.
  std::string version;
  // The paths of the external files whose rows were rewritten into this one. An empty path stands for rows that the
  // engine wrote.
  std::set<std::string> sources;
  // Identifies the deletes that its table applies to it, and is empty if there are none. It is part of the key of all
  // that is kept about the file's rows.
  std::string deletes;

  [[nodiscard]] bool is_external() const { return sha256.empty() && sources.empty(); }
  [[nodiscard]] bool matches_version(const std::string& other) const {
    return version.empty() || other.empty() || version == other;
  }
  // Whether `other`, which has the same path, gives the same rows.
  [[nodiscard]] bool has_rows_of(const DataFile& other) const {
    return matches_version(other.version) && deletes == other.deletes;
  }
};

// A commit that came with a changed contract. Every later commit repeats this record, so that no vacuum can lose it.
struct ContractCommit {
  std::int64_t number = 0;
  std::string id;
  // The previous contract's hash, set if the commit kept no earlier row and the new contract may widen access. If the
  // previous contract is unknown, the value matches no contract.
  std::string stricter_hash;
};

constexpr std::string_view kExternalOperation = "external";

struct Commit {
  std::int64_t number = 0;
  // Distinguishes this commit from one of the same number in a folder that was deleted and created again.
  std::string id;
  // The time of the last write. It is empty in commit 0, which only records the files that were already there.
  std::optional<std::int64_t> written_at;
  std::vector<DataFile> files;
  std::map<std::string, std::string> columns;  // Iceberg only: each field id's name at this commit.
  std::string operation;                       // See TableSnapshot::operation.
  std::optional<std::int64_t> committed_at;
  bool is_shared = false;  // Another tool also writes to the folder, so readers list it.
  bool has_external_rows = false;
  std::vector<ContractCommit> contracts;
  std::optional<std::int64_t> previous_rows;  // What the table held before the last write, if that is known.
  bool is_recorded = true;                    // False if it includes external changes that no stored commit has yet.
};

// Whether any rows came from another tool, even if their files have since been rewritten.
bool holds_external_rows(const Commit& commit);
// Returns the files of `before` that `after` lacks, or has with other rows.
std::vector<DataFile> file_difference(const std::vector<DataFile>& before, const std::vector<DataFile>& after);
// Returns nothing unless every file's row count is known.
std::optional<std::int64_t> total_rows(const std::vector<DataFile>& files);

// The last part of the path of a file that is at a URL of its own. Files in different folders may have the same name,
// so it starts with a hash of the URL. That hash leaves out `root`, so that the table can be moved.
std::string unique_file_name(const std::string& url, const std::string& root = {});

using io::FileContents;

std::string commit_name(std::int64_t number);
// Returns nothing unless `name` is exactly what `commit_name` gives for some number.
std::optional<std::int64_t> commit_number_of(std::string_view name);
// Also returns false for a damaged manifest.
bool manifest_matches_commit(const FileContents& manifest, const std::string& commit_id);

std::string encode(const Commit& commit);
Commit decode_commit(const base::Path& path, const std::string& text);

// Returns a path that was read from `stored_in`, or throws if it leads out of the table's folder.
std::string checked_relative_path(std::string path, const base::Path& stored_in);

}  // namespace stipule::storage
