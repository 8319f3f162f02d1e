#include "storage/commit.hpp"

#include <charconv>

#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/json_cursor.hpp"
#include "base/strings.hpp"

namespace stipule::storage {
namespace {

std::optional<std::int64_t> optional_integer(const base::Json& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() ? std::nullopt : std::optional(found->get<std::int64_t>());
}

DataFile decode_data_file(const base::Path& path, base::JsonCursor& in, const std::vector<Calculations>& sets) {
  DataFile file;
  std::size_t set = sets.size();
  for (std::string name; in.next_member(name);) {
    const std::string_view member = name;
    if (member == "path") {
      in.read(file.path);
    } else if (member == "sha256") {
      in.read(file.sha256);
    } else if (member == "calculations") {
      set = static_cast<std::size_t>(in.integer());
    } else if (member == "rows") {
      file.rows = in.integer();
    } else if (member == "sorted_by") {
      while (in.next_element()) file.sorted_by.push_back(in.text());
    } else if (member == "sources") {
      while (in.next_element()) file.sources.insert(in.text());
    } else if (member == "url") {
      in.read(file.url);
    } else if (member == "version") {
      in.read(file.version);
    } else if (member == "deletes") {
      in.read(file.deletes);
    } else {
      in.skip();
    }
  }
  if (set >= sets.size()) base::fail_damaged(path, "a file's calculations are not listed");
  file.calculations = sets[set];
  file.path = checked_relative_path(std::move(file.path), path);
  return file;
}

Commit commit_of(const base::Path& path, const base::Json& json, base::JsonCursor files) {
  Commit commit{.number = json.at("number"), .id = json.at("id")};
  if (!json.at("written_at_micros").is_null()) commit.written_at = json.at("written_at_micros").get<std::int64_t>();
  std::vector<Calculations> sets;
  for (const base::Json& names : json.at("calculations")) sets.emplace_back(names.get<std::set<std::string>>());
  commit.files.reserve(files.lines_left());
  while (files.next_element()) commit.files.push_back(decode_data_file(path, files, sets));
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

}  // namespace

const std::set<std::string>& Calculations::names() const {
  static const std::set<std::string> kNone;
  return names_ ? *names_ : kNone;
}

bool holds_external_rows(const Commit& commit) {
  return !commit.files.empty() &&
         (commit.has_external_rows || std::ranges::any_of(commit.files, &DataFile::is_external));
}

std::string unique_file_name(const std::string& url, const std::string& root) {
  const std::string relative = url.substr(url.starts_with(root) ? root.size() : 0);
  return base::sha256_hex(relative).substr(0, 12) + "-" + base::percent_encode(url.substr(url.rfind('/') + 1));
}

std::vector<DataFile> file_difference(const std::vector<DataFile>& before, const std::vector<DataFile>& after) {
  // Most changes leave a long run of files at the start as it was.
  const auto is_kept = [](const DataFile& old, const DataFile& now) {
    return old.path == now.path && now.has_rows_of(old);
  };
  const auto [rest_before, rest_after] = std::ranges::mismatch(before, after, is_kept);
  std::map<std::string_view, const DataFile*> by_path;
  for (const DataFile& file : std::span(rest_after, after.end())) by_path[file.path] = &file;
  std::vector<DataFile> difference;
  for (const DataFile& file : std::span(rest_before, before.end())) {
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

std::string checked_relative_path(std::string path, const base::Path& stored_in) {
  for (std::size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = path.find('/', start);
    if (base::is_any_of(std::string_view(path).substr(start, end - start), "", ".", "..", base::kStateFolder))
      base::fail_damaged(stored_in, "it names a file outside its folder");
  }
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
    std::string_view files;
    return base::parse_state_file(manifest.path, manifest.text, "files", files).value("commit_id", "") == commit_id;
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
  std::vector<Calculations> sets;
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
  json["calculations"] = base::Json::array();
  for (const Calculations& each : sets) json["calculations"].emplace_back(each.names());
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

Commit decode_commit(const base::Path& path, const std::string& text) {
  std::string_view files;
  const base::Json json = base::parse_state_file(path, text, "files", files);
  return base::decode_checked(path, [&] { return commit_of(path, json, {path, files}); });
}

}  // namespace stipule::storage
