#include "engine/table/scan_group.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace stipule::engine {

ScanSignature::ScanSignature(const storage::FileStats& file) : stored_types(file.stored_types) {
  for (const auto& [name, value] : file.partition) constants.insert(name);
}

ScanGroup::ScanGroup(cel::Schema schema, const ScanSignature& signature) : schema_(std::move(schema)) {
  for (cel::Field field : schema_) {
    if (const auto stored = signature.stored_types.find(field.name); stored != signature.stored_types.end()) {
      field.type = cel::ColumnType::parse_stored(stored->second).value_or(field.type);
      widened_.insert(field.name);
    }
    (signature.constants.contains(field.name) ? files_.constants : files_.columns).push_back(field);
  }
}

void ScanGroup::add(base::FileLocation location, const storage::FileStats& stats) {
  db::ScanFile& file = files_.files.emplace_back(std::move(location), stats.entry.rows);
  for (const cel::Field& field : files_.constants) file.constants.push_back(stats.partition.at(field.name));
}

std::string ScanGroup::select(const db::Session& session, bool numbered, const std::string& concealed_error) {
  std::vector<std::string> columns;
  for (const cel::Field& field : schema_) {
    const std::string name = cel::quote_name(field.name);
    // Without this cast, the scan would narrow a filter's constant to the stored type, and round it.
    columns.push_back(widened_.contains(field.name)
                          ? fmt::format("CAST(f.{0} AS {1}) AS {0}", name, cel::stored_sql_type(field.type))
                          : "f." + name);
  }
  if (numbered) columns.push_back(fmt::format("f.{}", db::kRowNumber));
  files_.concealed_error = concealed_error;
  return fmt::format("SELECT {} FROM {} AS f", fmt::join(columns, ", "), session.table(std::move(files_)));
}

SqlRelation scan_files(const db::Session& session, const cel::Schema& schema, const std::vector<LocatedFile>& files) {
  cel::Schema numbered = schema;
  numbered.push_back({std::string(kFileNumber), cel::ColumnType::of(cel::ColumnKind::Int, 64)});
  std::map<ScanSignature, ScanGroup> groups;
  for (std::size_t i = 0; i < files.size(); ++i) {
    storage::FileStats stats = files[i].stats;
    stats.partition[std::string(kFileNumber)] = std::to_string(i);
    const ScanSignature signature(stats);
    groups.try_emplace(signature, numbered, signature).first->second.add(files[i].location, stats);
  }
  if (const ScanSignature plain({}); groups.empty()) groups.try_emplace(plain, numbered, plain);
  std::vector<std::string> selects;
  selects.reserve(groups.size());
  for (auto& [signature, group] : groups) selects.push_back(group.select(session, true));
  return {fmt::format("({})", fmt::join(selects, " UNION ALL "))};
}

}  // namespace stipule::engine
