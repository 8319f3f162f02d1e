// Opens a table's data with an up-to-date manifest, and validates it.
#pragma once

#include <functional>
#include <memory>

#include "engine/table/bound_table.hpp"

namespace stipule::engine {

class EngineCore;

// A contract's data at one moment, with a manifest that describes exactly those files.
struct Dataset {
  std::shared_ptr<const storage::Snapshot> snapshot;
  std::shared_ptr<const storage::Manifest> manifest;

  // Whether this engine wrote the file, and its bytes are still the same.
  [[nodiscard]] bool is_intact(std::size_t file) const;
  // Whether the rows come from the host program. Such rows have no hash, and may change unseen.
  [[nodiscard]] bool is_host_table() const;
};

// Makes a manifest by reading the rows, as `analyze` does. `earlier` is the last manifest, and may be null.
using TableAnalyzer = std::function<storage::Manifest(const BoundTable& table, const storage::Snapshot& snapshot,
                                                      const storage::Manifest* earlier)>;
// Adds to a verdict how many rows break each key.
using KeyValidator = std::function<void(const Dataset& dataset, Verdict& verdict)>;

// The analyzer that reads the rows with DuckDB. It refers to `core` and `control`. Why a file cannot be read may
// quote a hidden value, column or partition, so the error for a caller leaves it out.
TableAnalyzer duckdb_analyzer(EngineCore& core, const Control& control, ErrorAudience audience);

// Throws NotWritten if there is no data.
std::shared_ptr<const storage::Snapshot> written_snapshot(const BoundTable& table);

// Both rebuild the manifest if it is out of date, and throw NotWritten if there is no data. The first is for the
// operator.
Dataset open_dataset(EngineCore& core, const BoundTable& table, const Control& control);
Dataset open_dataset(const BoundTable& table, const TableAnalyzer& analyzer);

// The first table, and those of the others that can read the stored files. Their manifests are brought up to date.
std::vector<BoundTable> with_readable_data(EngineCore& core, std::vector<BoundTable> tables, const Control& control);

// Both read all the data, decide every rule and save the manifest.
Verdict validate(EngineCore& core, const BoundTable& table, const Control& control);
Verdict validate(const BoundTable& table, const TableAnalyzer& analyzer, const KeyValidator& add_keys);

}  // namespace stipule::engine
