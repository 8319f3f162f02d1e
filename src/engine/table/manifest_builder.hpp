// Builds manifests: from a write's own counts, by merging, or by analyzing all the data.
#pragma once

#include <vector>

#include "engine/table/bound_table.hpp"
#include "engine/table/scan_group.hpp"

namespace stipule::engine {

db::ParquetSummary read_footer(const db::Session& session, const BoundTable& table, const storage::Snapshot& snapshot,
                               const storage::DataFile& file);
// Gives what a file's footer and path tell. Throws if the file does not hold the row schema.
LocatedFile inspect_stored_file(const db::Session& session, const BoundTable& table, const storage::Snapshot& snapshot,
                                const storage::DataFile& file);
std::vector<LocatedFile> locate_files(const storage::Snapshot& snapshot, const storage::Manifest& manifest);

// A manifest keeps one flag for each file and assert, which says whether all, none or some of the file's rows pass.
inline std::string manifest_flag(const std::string& assert_id) { return "_c_" + assert_id; }
constexpr const char* kAllPass = "all_pass";

void record_failures(storage::FileStats& file, const contract::CheckRule& check, std::int64_t rows);

// Starts a manifest for files whose rows, nulls and failures have been counted. It has no statistics yet.
storage::Manifest manifest_of(const BoundTable& table, std::vector<storage::FileStats> files);
// Reads the files for the statistics that the contract asks for, that counts do not give, and that the manifest lacks.
void compute_statistics(const db::Session& session, const BoundTable& table, const std::vector<LocatedFile>& files,
                        storage::Manifest& manifest);
// Runs `manifest_of`, `compute_statistics` and `update_derived_fields`.
storage::Manifest summarise_files(const db::Session& session, const BoundTable& table,
                                  const std::vector<LocatedFile>& files);

// Evaluates every rule. What `earlier` counted is kept for each file that still gives the same rows, and only the
// others are read, unless a statistic needs them all.
storage::Manifest analyze(const db::Session& session, const BoundTable& table, const storage::Snapshot& snapshot,
                          const storage::Manifest* earlier);

// Identifies how the table's own schema reads the contract's columns. It is empty if there is no such schema.
std::string fields_key(const BoundTable& table, const storage::Snapshot& snapshot);
// For each of the snapshot's files, what the manifest says of it. It is null for a file that is new, or that may now
// give other rows.
std::vector<const storage::FileStats*> unchanged_files(const BoundTable& table, const storage::Manifest* manifest,
                                                       const storage::Snapshot& snapshot);

// Ends an analysis: ties the manifest to the snapshot's commit, and decides the guarantees.
void finish_analysis(const db::Session& session, const BoundTable& table, const storage::Snapshot& snapshot,
                     storage::Manifest& manifest);

// Merges two manifests' statistics. Those that cannot be merged are left out until the next analysis.
std::map<std::string, Scalar> merged_statistics(const BoundTable& table, const storage::Manifest& earlier,
                                                const storage::Manifest& added);

bool reads_previous_count(const contract::Contract& contract);
// Sets `dataset.previous.row_count`, if the contract reads it. With no earlier write, it is the present count.
void set_previous_count(const db::Session& session, const BoundTable& table, const storage::Snapshot& snapshot,
                        storage::Manifest& manifest);

// Records whether each guarantee that reads only the data holds. The manifest must have every statistic.
void decide_guarantees(const BoundTable& table, storage::Manifest& manifest);

// Sets the members that follow from the others: the counted statistics, the data hash and `breached`.
void update_derived_fields(const BoundTable& table, storage::Manifest& manifest);

// Whether the manifest is of exactly the snapshot's files, as they are now.
bool describes_files(const BoundTable& table, const storage::Manifest& manifest, const storage::Snapshot& snapshot);
bool has_all_statistics(const BoundTable& table, const storage::Manifest& manifest);

// `now` matters only to a guarantee that reads it.
bool guarantee_holds(const contract::CheckRule& guarantee, const BoundTable& table, const storage::Manifest& manifest,
                     std::int64_t now);

// The deny guarantees on the data alone that fail now, or failed when they were last decided.
std::vector<std::string> broken_guarantees(const BoundTable& table, const storage::Manifest& manifest);

// Gives null for a time outside the years 1 to 9999, such as infinity, on which no guarantee could hold.
Scalar statistic_value(const cel::Value& value, const cel::Type& type);

Verdict verdict_of(const storage::Manifest& manifest);

}  // namespace stipule::engine
