// A folder that another tool fills. What it holds is then the table, and a commit only adds what is known of each file.
#pragma once

#include "storage/commit.hpp"

namespace stipule::storage {

struct ListedFile {
  std::string path;
  std::string version;
  std::int64_t modified = 0;
};

// Those that a reader takes, of a folder that has no commit.
std::vector<DataFile> external_files(const std::vector<ListedFile>& listed);

// What the folder holds that is the engine's, but no part of the newest commit.
struct FilesInTransit {
  std::vector<DataFile> replaced;  // Those that have yet to be moved into the history.
  std::set<std::string> writers;   // The ids of the changes that may have placed files.
};

// `recorded`, with the files that the folder has now. `location` is for errors.
Commit with_external_changes(const Commit& recorded, const std::vector<ListedFile>& listed,
                             const FilesInTransit& in_transit, const base::Path& location);

// The commit that records those changes, or for a null `found` the first files.
Commit recording(const Commit* found, const std::vector<DataFile>& files);

// The id of the change that made this file; empty if its name is not one that the engine gives.
std::string writer_of(const std::string& path);

}  // namespace stipule::storage
