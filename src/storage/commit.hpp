// A commit lists all of a binding's data files. Readers go by the newest one, never by what the folder holds.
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
};

struct Commit {
  std::int64_t number = 0;
  std::string id;  // Tells it from a commit of the same number in a folder that was made anew.
  // Of the last write. Empty in commit 0, which only records the files that were there.
  std::optional<std::int64_t> written_at;
  std::vector<DataFile> files;
  std::map<std::string, std::string> columns;  // Of an Iceberg table: what each field id meant then.
};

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
