// Shared folders, which another tool also writes to. The listing then defines the table, and a commit only adds what is
// known of each file.
#pragma once

#include "storage/commit.hpp"

namespace stipule::storage {

struct ListedFile {
  std::string path;
  std::string version;
  std::int64_t modified = 0;
};

// Returns the data files of a folder that has no commit: all that are not hidden.
std::vector<DataFile> external_files(const std::vector<ListedFile>& listed);

// Describes the engine's files that are in the folder but not in the newest commit.
struct InFlightFiles {
  std::vector<DataFile> replaced;  // Replaced files that have yet to be archived.
  std::set<std::string> writers;   // The staging ids that may have installed files.
};

// Returns `recorded`, updated to the files that the listing shows. `location` is used only in error messages.
Commit with_external_changes(const Commit& recorded, const std::vector<ListedFile>& listed,
                             const InFlightFiles& in_flight, const base::Path& location);

// Returns the commit that records the external changes in `parent`. If `parent` is null, that is commit 0, with
// `files`.
Commit external_commit(const Commit* parent, const std::vector<DataFile>& files);

// Returns the id of the Staging that wrote this file, or an empty string if the name is not one of the engine's.
std::string staging_id_of(const std::string& path);

}  // namespace stipule::storage
