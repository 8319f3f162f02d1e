// Making manifests: from a write's own counts, by merging, or by reading all the data.
#pragma once

#include <vector>

#include "engine/table/scan_group.hpp"
#include "engine/table/bound_table.hpp"

namespace stipule::engine {

db::ParquetFacts read_footer(const db::Session& session, const Table& table, const storage::Snapshot& snapshot,
                             const storage::DataFile& file);
// What its footer and its path tell. Throws if it does not hold the row schema.
SurveyedFile inspect(const db::Session& session, const Table& table, const storage::Snapshot& snapshot,
                     const storage::DataFile& file);
std::vector<SurveyedFile> located(const storage::Snapshot& snapshot, const storage::Manifest& manifest);

void note_failures(storage::FileFacts& file, const contract::Check& check, std::int64_t rows);

// Of files whose rows, nulls and failures have been counted. It has no statistics yet.
storage::Manifest manifest_of(const Table& table, std::vector<storage::FileFacts> files);
// Reads the files for the statistics that the contract asks for and that counts do not give.
void measure(const db::Session& session, const Table& table, const std::vector<SurveyedFile>& files,
             storage::Manifest& manifest);
// Both, and then `conclude`.
storage::Manifest summarise(const db::Session& session, const Table& table, const std::vector<SurveyedFile>& files);

// Reads every file and evaluates every rule afresh. The hashes of files that `earlier` saw unchanged are kept.
storage::Manifest survey(const db::Session& session, const Table& table, const storage::Snapshot& snapshot,
                         const storage::Manifest* earlier);

// Statistics that cannot be merged are left out, until the next survey.
std::map<std::string, Scalar> merged_statistics(const Table& table, const storage::Manifest& earlier,
                                                const storage::Manifest& added);

// Records how the guarantees on the data alone stand. It needs every statistic.
void decide_guarantees(const Table& table, storage::Manifest& manifest);

// Sets what follows from the other members: the data hash and `breached`.
void conclude(const Table& table, storage::Manifest& manifest);

// Whether the manifest is of exactly the snapshot's files, as they are now.
bool describes_files(const storage::Manifest& manifest, const storage::Snapshot& snapshot);
bool has_all_statistics(const Table& table, const storage::Manifest& manifest);

// `now` matters only to a guarantee that reads it.
bool guarantee_holds(const contract::Check& guarantee, const Table& table, const storage::Manifest& manifest,
                     std::int64_t now);

// The deny guarantees on the data alone that fail now, or failed when they were last decided.
std::vector<std::string> broken_guarantees(const Table& table, const storage::Manifest& manifest);

Verdict verdict_of(const storage::Manifest& manifest);

}  // namespace stipule::engine
