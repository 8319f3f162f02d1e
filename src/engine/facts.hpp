// Making manifests: from a write's own counts, by merging, or by reading all the data.
#pragma once

#include <vector>

#include "engine/table.hpp"

namespace stipule::engine {

struct SurveyedFile {
  base::Path path;  // Where it is now, which for a write is in staging.
  storage::FileFacts facts;
};

std::string flag_state(std::int64_t failures, std::int64_t rows);

// A manifest of files whose rows and nulls have been counted. It reads them only for the statistics that the contract
// asks for and that counts do not give.
storage::Manifest summarise(const db::Session& session, const Table& table, const std::vector<SurveyedFile>& files,
                            const Counts& failures);

// Reads every file and evaluates every rule afresh. The hashes of files that `earlier` saw unchanged are kept.
storage::Manifest survey(const db::Session& session, const Table& table, const storage::Snapshot& snapshot,
                         const std::optional<storage::Manifest>& earlier);

// Statistics that cannot be merged are left out, until the next survey.
storage::Manifest merge(const Table& table, const storage::Manifest& earlier, const storage::Manifest& added);

// Sets what follows from the other members: the data hash and `breached`.
void conclude(const Table& table, storage::Manifest& manifest);

// Whether the manifest is of exactly the snapshot's files, as they are now.
bool describes_files(const Table& table, const storage::Manifest& manifest, const storage::Snapshot& snapshot);
bool has_all_statistics(const Table& table, const storage::Manifest& manifest);

// `now` matters only to a guarantee that reads it.
bool guarantee_holds(const contract::Check& guarantee, const Table& table, const storage::Manifest& manifest,
                     std::int64_t now);

// The deny guarantees on the data alone that fail now, or failed when they were last decided.
std::vector<std::string> broken_guarantees(const Table& table, const storage::Manifest& manifest);

Verdict verdict_of(const storage::Manifest& manifest);

}  // namespace stipule::engine
