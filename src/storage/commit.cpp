#include "storage/commit.hpp"

#include "base/json.hpp"
#include "base/strings.hpp"

namespace stipule::storage {

std::string contained_path(const std::string& path, const base::Path& stored_in) {
  const auto leaves = [](const std::string& part) { return base::is_any_of(part, "", ".", "..", base::kStateFolder); };
  if (std::ranges::any_of(base::split(path, '/'), leaves))
    base::fail_damaged(stored_in, "it names a file outside its folder");
  return path;
}

std::string commit_name(std::int64_t number) { return fmt::format("{:020}.json", number); }

bool is_of_commit(const StoredText& manifest, const std::string& commit_id) {
  try {
    return base::parse_stored(manifest.path, manifest.text).value("commit_id", "") == commit_id;
  } catch (const base::NewerFormat&) {
    throw;
  } catch (const Error&) {
    return false;
  }
}

std::string encode(const Commit& commit) {
  base::Json json = base::new_stored();
  json["number"] = commit.number;
  json["id"] = commit.id;
  json["written_at_micros"] = commit.written_at ? base::Json(*commit.written_at) : base::Json();
  // Most files share one set of calculations, so each names its set by position.
  std::vector<std::set<std::string>> sets;
  std::vector<std::string> files;
  for (const DataFile& file : commit.files) {
    if (!base::contains(sets, file.calculations)) sets.push_back(file.calculations);
    const auto position = std::ranges::find(sets, file.calculations) - sets.begin();
    files.push_back(fmt::format(R"({{"path":{},"sha256":{},"calculations":{}{}{}}})", base::json_string(file.path),
                                base::json_string(file.sha256), position,
                                file.sorted_by.empty() ? "" : R"(,"sorted_by":)" + base::compact(file.sorted_by),
                                file.url.empty() ? "" : R"(,"url":)" + base::json_string(file.url)));
  }
  json["calculations"] = sets;
  if (!commit.columns.empty()) json["columns"] = commit.columns;
  return base::sealed(json, files);
}

Commit decode_commit(const base::Path& path, const base::Json& json) {
  Commit commit{.number = json.at("number"), .id = json.at("id")};
  if (!json.at("written_at_micros").is_null()) commit.written_at = json.at("written_at_micros").get<std::int64_t>();
  const auto sets = json.at("calculations").get<std::vector<std::set<std::string>>>();
  for (const base::Json& file : json.at("files")) {
    const auto set = file.at("calculations").get<std::size_t>();
    if (set >= sets.size()) base::fail_damaged(path, "a file's calculations are not listed");
    commit.files.push_back({contained_path(file.at("path"), path), file.at("sha256"), sets[set],
                            file.value("sorted_by", std::vector<std::string>()), file.value("url", "")});
  }
  commit.columns = json.value("columns", commit.columns);
  return commit;
}

}  // namespace stipule::storage
