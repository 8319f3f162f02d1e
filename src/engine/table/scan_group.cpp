#include "engine/table/scan_group.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "duckdb/scan/remote.hpp"

namespace stipule::engine {

void reach(const db::Session& session, const base::Place& place) {
  if (place.s3) db::reach_s3(session, place.path, *place.s3);
}

Reading::Reading(const storage::FileFacts& file) : stored_types(file.stored_types) {
  for (const auto& [name, value] : file.partition) constants.insert(name);
}

FileGroup::FileGroup(cel::Schema schema, const Reading& reading) : schema_(std::move(schema)) {
  for (cel::Field field : schema_) {
    if (const auto stored = reading.stored_types.find(field.name); stored != reading.stored_types.end()) {
      field.type = cel::ColumnType::parse_stored(stored->second).value_or(field.type);
      widened_.insert(field.name);
    }
    (reading.constants.contains(field.name) ? files_.constants : files_.columns).push_back(field);
  }
}

void FileGroup::add(const base::Place& place, const storage::FileFacts& facts) {
  db::DataFile& file = files_.files.emplace_back(place, facts.entry.rows);
  for (const cel::Field& field : files_.constants) file.constants.push_back(facts.partition.at(field.name));
}

std::string FileGroup::select(const db::Session& session, bool numbered, const std::string& concealed_error) {
  std::vector<std::string> columns;
  for (const cel::Field& field : schema_) {
    const std::string name = cel::quote_name(field.name);
    // Left to the scan, widening would narrow a filter's constant instead, and round it.
    columns.push_back(widened_.contains(field.name)
                          ? fmt::format("CAST(f.{0} AS {1}) AS {0}", name, cel::stored_sql_type(field.type))
                          : "f." + name);
  }
  if (numbered) columns.push_back(fmt::format("f.{}", db::kRowNumber));
  std::set<const base::S3Access*> buckets;
  for (const db::DataFile& file : files_.files) {
    if (buckets.insert(file.place.s3.get()).second) reach(session, file.place);
  }
  files_.concealed_error = concealed_error;
  return fmt::format("SELECT {} FROM {} AS f", fmt::join(columns, ", "), session.table(std::move(files_)));
}

std::string all_rows(const db::Session& session, const cel::Schema& schema, const std::vector<SurveyedFile>& files) {
  cel::Schema numbered = schema;
  numbered.push_back({std::string(kFileNumber), cel::ColumnType::of(cel::Storage::Int, 64)});
  std::map<Reading, FileGroup> groups;
  for (std::size_t i = 0; i < files.size(); ++i) {
    storage::FileFacts facts = files[i].facts;
    facts.partition[std::string(kFileNumber)] = std::to_string(i);
    const Reading reading(facts);
    groups.try_emplace(reading, numbered, reading).first->second.add(files[i].place, facts);
  }
  if (const Reading plain({}); groups.empty()) groups.try_emplace(plain, numbered, plain);
  std::vector<std::string> selects;
  selects.reserve(groups.size());
  for (auto& [reading, group] : groups) selects.push_back(group.select(session, true));
  return fmt::format("({}) AS t", fmt::join(selects, " UNION ALL "));
}

}  // namespace stipule::engine
