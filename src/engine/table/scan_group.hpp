// SQL that reads stored files as a row schema.
#pragma once

#include <set>

#include "duckdb/session.hpp"
#include "engine/sql_fragments.hpp"
#include "storage/manifest.hpp"

namespace stipule::engine {

struct LocatedFile {
  base::FileLocation location;  // Its present location, which for a write is in staging.
  storage::FileStats stats;
};

// What files must have in common to be read by one scan.
struct ScanSignature {
  explicit ScanSignature(const storage::FileStats& file);
  auto operator<=>(const ScanSignature&) const = default;

  std::set<std::string> constants;
  std::map<std::string, std::string> stored_types;
};

class ScanGroup {
 public:
  ScanGroup(cel::Schema schema, const ScanSignature& signature);

  void add(base::FileLocation location, const storage::FileStats& stats);
  // A query that gives the schema's columns, and with `numbered` also db::kRowNumber.
  std::string select(const db::Session& session, bool numbered, const std::string& concealed_error = {});

 private:
  cel::Schema schema_;
  std::set<std::string> widened_;
  db::FileSet files_;
};

constexpr std::string_view kFileNumber = "_stipule_file";

// All the files as one relation, with each row's file number and row number beside its columns.
SqlRelation scan_files(const db::Session& session, const cel::Schema& schema, const std::vector<LocatedFile>& files);

}  // namespace stipule::engine
