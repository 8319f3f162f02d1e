// A contract's stored rows on Spark.
#pragma once

#include "engine/policy/surveyor.hpp"
#include "engine/table/scan_group.hpp"
#include "spark/file_scans.hpp"

namespace stipule::spark {

// A snapshot's files in its order, as far as their footers tell.
struct StoredFiles {
  std::vector<File> files;
  std::vector<engine::SurveyedFile> surveyed;
};

StoredFiles stored_files(const db::Session& session, const engine::Table& table, const storage::Snapshot& snapshot);

enum class Counting : std::uint8_t { NewFiles, AllRows };

// As engine::survey, with the rows read by the cluster. A file that `earlier` saw unchanged is not hashed again.
storage::Manifest survey(const Cluster& cluster, const db::Session& session, const engine::Table& table,
                         const storage::Snapshot& snapshot, const storage::Manifest* earlier, Counting counting);

}  // namespace stipule::spark
