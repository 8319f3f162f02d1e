// The rows of a data file that its table has deleted without rewriting the file (merge-on-read).
#pragma once

#include "base/file_location.hpp"

namespace stipule::base {

struct SequencedFile {
  FileLocation location;
  std::int64_t sequence_number = 0;
};

// Files of keys. A row is deleted if its values in the key's columns equal those in a later file, nulls included.
struct EqualityDeletes {
  // The key's columns, inside any structs that hold them. They are read by id from both kinds of file.
  std::shared_ptr<const std::vector<FieldId>> fields;
  std::vector<SequencedFile> key_files;
  std::vector<SequencedFile> data_files;
};

// The data files of one partition, whose equality deletes are found together so that each file of keys is read once.
struct EqualityGroup {
  std::string key;                                     // Equal only for the same files.
  std::function<std::vector<EqualityDeletes>()> list;  // One for each set of key columns.
  std::size_t member = 0;                              // This data file's position in their `data_files`.
};

struct RowDeletes {
  using Mark = std::function<void(std::uint64_t position)>;

  std::string key;  // Equal only for the same deletes of the same data file.
  // Calls `mark` for each position in the file's deletion vector. It is null if there is none.
  std::function<void(const Mark& mark)> read_vector;
  // Parquet files with the columns `file_path` and `pos`. They name the data file as `listed_as`.
  std::vector<FileLocation> position_files;
  std::string listed_as;
  std::optional<EqualityGroup> equality;
};

}  // namespace stipule::base
