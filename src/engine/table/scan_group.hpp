// SQL that reads stored files as a row schema.
#pragma once

#include <set>

#include "duckdb/session.hpp"
#include "storage/manifest.hpp"

namespace stipule::engine {

struct SurveyedFile {
  base::Place place;  // Where it is now, which for a write is in staging.
  storage::FileFacts facts;
};

// Lets the session read it.
void reach(const db::Session& session, const base::Place& place);

// What files must have in common to be read by one scan.
struct Reading {
  explicit Reading(const storage::FileFacts& file);
  auto operator<=>(const Reading&) const = default;

  std::set<std::string> constants;
  std::map<std::string, std::string> stored_types;
};

class FileGroup {
 public:
  FileGroup(cel::Schema schema, const Reading& reading);

  void add(const base::Place& place, const storage::FileFacts& facts);
  // A query that gives the schema's columns, and with `numbered` also db::kRowNumber.
  std::string select(const db::Session& session, bool numbered, const std::string& concealed_error = {});

 private:
  cel::Schema schema_;
  std::set<std::string> widened_;
  db::FileSet files_;
};

constexpr std::string_view kFileNumber = "_stipule_file";

// All the files as one table `t`, with each row's file number and row number beside its columns.
std::string all_rows(const db::Session& session, const cel::Schema& schema, const std::vector<SurveyedFile>& files);

}  // namespace stipule::engine
