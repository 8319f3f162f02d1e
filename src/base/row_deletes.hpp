// The rows of a data file that its table has deleted without rewriting the file (merge-on-read).
#pragma once

#include "base/file_location.hpp"

namespace stipule::base {

// Files of keys. A row is deleted if its values in the key's columns equal one of theirs, nulls included.
struct EqualityDeletes {
  // The key's columns, inside any structs that hold them. They are read by id from both kinds of file.
  std::shared_ptr<const std::vector<FieldId>> fields;
  std::vector<FileLocation> files;
  std::map<int, std::string> partition;  // What the partition gives the key, as in FileLocation.
};

struct RowDeletes {
  using Mark = std::function<void(std::uint64_t position)>;

  std::string key;  // Equal only for the same deletes of the same data file.
  // Calls `mark` for each position in the file's deletion vector. It is null if there is none.
  std::function<void(const Mark& mark)> read_vector;
  // Parquet files with the columns `file_path` and `pos`. They name the data file as `listed_as`.
  std::vector<FileLocation> position_files;
  std::string listed_as;
  std::vector<EqualityDeletes> equality;
};

}  // namespace stipule::base
