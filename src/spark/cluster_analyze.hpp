// Analyzes a contract's stored files on Spark, to make their manifest.
#pragma once

#include "engine/table/bound_table.hpp"
#include "engine/table/scan_group.hpp"
#include "spark/file_scans.hpp"

namespace stipule::spark {

// A snapshot's files in its order, as far as their footers tell.
struct StoredFiles {
  std::vector<SparkFile> files;
  std::vector<engine::LocatedFile> located;
};

StoredFiles stored_files(const db::Session& session, const engine::BoundTable& table,
                         const storage::Snapshot& snapshot);

enum class RecountScope : std::uint8_t { NewFiles, AllRows };

// As engine::analyze, with the rows read by the cluster. A file that is unchanged since `earlier` is not hashed again.
storage::Manifest analyze(const Cluster& cluster, const db::Session& session, const engine::BoundTable& table,
                          const storage::Snapshot& snapshot, const storage::Manifest* earlier, RecountScope scope);

}  // namespace stipule::spark
