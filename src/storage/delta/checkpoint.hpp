// Delta's checkpoints: the actions of one version, in one file or several, with or without sidecars.
#pragma once

#include "io/object_store.hpp"
#include "storage/delta/log_state.hpp"

namespace stipule::delta {

// Returns the text of a JSON file of the log. Throws if it is absent.
std::string read_log_file(const io::ObjectStore& objects, const std::string& url);

// `parts` are the checkpoint's files, by their names in the log's folder.
void apply_checkpoint(const io::ObjectStore& objects, const std::map<std::string, io::S3Object>& parts,
                      LogState& state);

}  // namespace stipule::delta
