#include "storage/commit.hpp"

#include <charconv>

#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/strings.hpp"

namespace stipule::storage {
namespace {

std::optional<std::int64_t> optional_integer(const base::Json& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() ? std::nullopt : std::optional(found->get<std::int64_t>());
}

}  // namespace

bool holds_external_rows(const Commit& commit) {
  return !commit.files.empty() &&
         (commit.has_external_rows || std::ranges::any_of(commit.files, &DataFile::is_external));
}

std::string unique_file_name(const std::string& url, const std::string& root) {
  const std::string relative = url.substr(url.starts_with(root) ? root.size() : 0);
  return base::sha256_hex(relative).substr(0, 12) + "-" + base::percent_encode(url.substr(url.rfind('/') + 1));
}

std::vector<DataFile> file_difference(const std::vector<DataFile>& before, const std::vector<DataFile>& after) {
  std::map<std::string_view, const DataFile*> by_path;
  for (const DataFile& file : after) by_path[file.path] = &file;
  std::vector<DataFile> difference;
  for (const DataFile& file : before) {
    const auto found = by_path.find(file.path);
    if (found == by_path.end() || !found->second->has_rows_of(file)) difference.push_back(file);
  }
  return difference;
}

std::optional<std::int64_t> total_rows(const std::vector<DataFile>& files) {
  std::int64_t rows = 0;
  for (const DataFile& file : files) {
    if (!file.rows) return std::nullopt;
    rows += *file.rows;
  }
  return rows;
}

std::string checked_relative_path(const std::string& path, const base::Path& stored_in) {
  const auto escapes = [](const std::string& part) { return base::is_any_of(part, "", ".", "..", base::kStateFolder); };
  if (std::ranges::any_of(base::split(path, '/'), escapes))
    base::fail_damaged(stored_in, "it names a file outside its folder");
  return path;
}

std::string commit_name(std::int64_t number) { return fmt::format("{:020}.json", number); }

std::optional<std::int64_t> commit_number_of(std::string_view name) {
  std::int64_t number = 0;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return commit_name(number) == name ? std::optional(number) : std::nullopt;
}

bool manifest_matches_commit(const FileContents& manifest, const std::string& commit_id) {
  try {
    return base::parse_state_file(manifest.path, manifest.text).value("commit_id", "") == commit_id;
  } catch (const base::NewerFormatError&) {
    throw;
  } catch (const Error&) {
    return false;
  }
}

std::string encode(const Commit& commit) {
  base::Json json = base::new_state_json();
  json["number"] = commit.number;
  json["id"] = commit.id;
  json["written_at_micros"] = commit.written_at ? base::Json(*commit.written_at) : base::Json();
  // Most files share one set of calculations, so each refers to its set by index.
  std::vector<std::set<std::string>> sets;
  std::vector<std::string> files;
  for (const DataFile& file : commit.files) {
    if (!base::contains(sets, file.calculations)) sets.push_back(file.calculations);
    const auto position = std::ranges::find(sets, file.calculations) - sets.begin();
    std::string entry = fmt::format(R"({{"path":{},"sha256":{},"calculations":{})", base::json_string(file.path),
                                    base::json_string(file.sha256), position);
    if (!file.sorted_by.empty()) entry += R"(,"sorted_by":)" + base::compact_json(file.sorted_by);
    if (!file.url.empty()) entry += R"(,"url":)" + base::json_string(file.url);
    if (file.rows) entry += fmt::format(R"(,"rows":{})", *file.rows);
    if (!file.version.empty()) entry += R"(,"version":)" + base::json_string(file.version);
    if (!file.sources.empty()) entry += R"(,"sources":)" + base::compact_json(file.sources);
    if (!file.deletes.empty()) entry += R"(,"deletes":)" + base::json_string(file.deletes);
    files.push_back(entry + "}");
  }
  json["calculations"] = sets;
  if (!commit.columns.empty()) json["columns"] = commit.columns;
  json["operation"] = commit.operation;
  if (commit.committed_at) json["committed_at_micros"] = *commit.committed_at;
  if (commit.previous_rows) json["previous_rows"] = *commit.previous_rows;
  json["shared"] = commit.is_shared;
  json["external_rows"] = commit.has_external_rows;
  for (const ContractCommit& each : commit.contracts)
    json["contracts"].push_back({{"number", each.number}, {"id", each.id}, {"stricter_hash", each.stricter_hash}});
  return base::with_checksum(json, files);
}

Commit decode_commit(const base::Path& path, const base::Json& json) {
  Commit commit{.number = json.at("number"), .id = json.at("id")};
  if (!json.at("written_at_micros").is_null()) commit.written_at = json.at("written_at_micros").get<std::int64_t>();
  const auto sets = json.at("calculations").get<std::vector<std::set<std::string>>>();
  for (const base::Json& file : json.at("files")) {
    const auto set = file.at("calculations").get<std::size_t>();
    if (set >= sets.size()) base::fail_damaged(path, "a file's calculations are not listed");
    commit.files.push_back({checked_relative_path(file.at("path"), path), file.at("sha256"), sets[set],
                            file.value("sorted_by", std::vector<std::string>()), file.value("url", ""),
                            optional_integer(file, "rows"), file.value("version", ""),
                            file.value("sources", std::set<std::string>()), file.value("deletes", "")});
  }
  commit.operation = json.value("operation", "");
  commit.committed_at = optional_integer(json, "committed_at_micros");
  commit.previous_rows = optional_integer(json, "previous_rows");
  // A format 1 commit has neither key, but a file with no hash implies both.
  const bool has_external_file = std::ranges::any_of(commit.files, &DataFile::is_external);
  commit.is_shared = json.value("shared", has_external_file);
  commit.has_external_rows = json.value("external_rows", has_external_file);
  for (const base::Json& each : json.value("contracts", base::Json::array()))
    commit.contracts.push_back({each.at("number"), each.at("id"), each.at("stricter_hash")});
  commit.columns = json.value("columns", commit.columns);
  return commit;
}

}  // namespace stipule::storage
