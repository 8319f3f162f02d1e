// A commit lists all of a binding's data files. Readers go by the newest one, and not by what the folder holds,
// unless another tool fills it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json.hpp"

namespace stipule::storage {

struct DataFile {
  std::string path;  // Relative to the binding.
  // These are empty for a file that was written elsewhere.
  std::string sha256;
  std::set<std::string> calculations;  // The stored flags and masks that it was written with.
  std::vector<std::string> sorted_by;  // The columns that a compaction ordered its rows by.
  std::string url;                     // For a file of an Iceberg table that does not lie where its path says.
  std::optional<std::int64_t> rows;
  // Of a file that another tool wrote, and different once it writes that path again. Empty if it is not known.
  std::string version;
  // The paths of the other tool's files whose rows it has taken over. An empty one stands for rows of the engine's.
  std::set<std::string> sources;

  [[nodiscard]] bool is_external() const { return sha256.empty() && sources.empty(); }
  [[nodiscard]] bool has_version(const std::string& other) const {
    return version.empty() || other.empty() || version == other;
  }
};

// A commit that came with a changed contract. Every later commit repeats it, so that no vacuum can lose it.
struct ContractCommit {
  std::int64_t number = 0;
  std::string id;
  // The hash of the contract before, if the commit left no earlier row and the new contract may widen access.
  // If that contract is not known, this matches none.
  std::string stricter_hash;
};

constexpr std::string_view kExternal = "external";

struct Commit {
  std::int64_t number = 0;
  std::string id;  // Tells it from a commit of the same number in a folder that was made anew.
  // Of the last write. Empty in commit 0, which only records the files that were there.
  std::optional<std::int64_t> written_at;
  std::vector<DataFile> files;
  std::map<std::string, std::string> columns;  // Of an Iceberg table: what each field id meant then.
  std::string operation;                       // As in TableSnapshot.
  std::optional<std::int64_t> committed_at;
  bool is_shared = false;  // Another tool fills the folder too, so readers list it.
  bool has_external_rows = false;
  std::vector<ContractCommit> contracts;
  bool is_recorded = true;  // False for a commit with the changes that another tool has made since.
};

// Whether any rows came from another tool, though their files may since have been rewritten.
bool holds_external_rows(const Commit& commit);
// The files of `before` that `after` does not have.
std::vector<DataFile> files_gone(const std::vector<DataFile>& before, const std::vector<DataFile>& after);
// Empty unless it is known of every file.
std::optional<std::int64_t> rows_in(const std::vector<DataFile>& files);

// A file of the engine's own, wherever it was read from.
struct StoredText {
  base::Path path;  // For errors.
  std::string text;

  // A missing or mistyped member is reported as damage.
  template <class Decode>
  auto decode(const Decode& decode) const {
    return base::decoding(path, [&] { return decode(path, base::parse_stored(path, text)); });
  }
};

std::string commit_name(std::int64_t number);
// False for a damaged manifest, too.
bool is_of_commit(const StoredText& manifest, const std::string& commit_id);

std::string encode(const Commit& commit);
Commit decode_commit(const base::Path& path, const base::Json& json);

// Refuses a stored path that leads out of its binding.
std::string contained_path(const std::string& path, const base::Path& stored_in);

}  // namespace stipule::storage
