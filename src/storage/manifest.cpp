#include "storage/manifest.hpp"

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/json_values.hpp"
#include "text/parse_value.hpp"

namespace stipule::storage {
namespace {

using base::Json;

Scalar scalar_of(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_float()) return json.get<double>();
  if (json.is_number_unsigned() && json.get<std::uint64_t>() > INT64_MAX) return json.get<std::uint64_t>();
  if (json.is_number()) return json.get<std::int64_t>();
  return json.is_null() ? Scalar() : Scalar(json.get<std::string>());
}

std::int64_t instant_of(const Json& json, const base::Path& path) {
  const auto instant = text::parse_rfc3339(json.get<std::string>());
  if (!instant) base::fail_damaged(path, "it holds a time that is not one");
  return instant->micros;
}

std::string value_text(std::int64_t number) { return std::to_string(number); }
std::string value_text(const std::optional<std::string>& text) { return text ? base::json_string(*text) : "null"; }

template <class Map>
void add_member(std::string& line, std::string_view name, const Map& members) {
  line.append(",\"").append(name).append("\":{");
  for (const auto& [key, value] : members) {
    line.append(line.back() == '{' ? "" : ",").append(base::json_string(key)).append(":").append(value_text(value));
  }
  line += '}';
}

// The JSON is built as text for speed, since every append writes the line of every file.
std::string encode_file_stats(const FileStats& file) {
  const FileEntry& entry = file.entry;
  std::string line =
      fmt::format(R"({{"path":{},"rows":{},"bytes":{},"contract_hash":{},"sha256":{},"modified_ns":{},"changed_ns":{})",
                  base::json_string(entry.path), entry.rows, entry.bytes, base::json_string(entry.contract_hash),
                  base::json_string(entry.sha256), file.version.modified_ns, file.version.changed_ns);
  add_member(line, "flags", entry.flags);
  add_member(line, "null_counts", entry.null_counts);
  add_member(line, "partition", file.partition);
  if (!file.stored_types.empty()) add_member(line, "stored_types", file.stored_types);
  if (!file.failures.empty()) add_member(line, "failures", file.failures);
  if (!file.deletes.empty())
    line += fmt::format(R"(,"deletes":{},"deleted_rows":{})", base::json_string(file.deletes), file.deleted_rows);
  return line + '}';
}

FileStats decode_file_stats(const Json& json) {
  FileStats file{.entry = {.path = json.at("path"),
                           .rows = json.at("rows"),
                           .bytes = json.at("bytes"),
                           .contract_hash = json.at("contract_hash"),
                           .flags = json.at("flags"),
                           .null_counts = json.at("null_counts"),
                           .sha256 = json.at("sha256")},
                 .version = {json.at("bytes"), json.at("modified_ns"), json.at("changed_ns")},
                 .stored_types = json.value("stored_types", std::map<std::string, std::string>()),
                 .failures = json.value("failures", Counts()),
                 .deletes = json.value("deletes", ""),
                 .deleted_rows = json.value("deleted_rows", std::int64_t{0})};
  for (const auto& [column, value] : json.at("partition").items()) {
    file.partition[column] = value.is_null() ? std::nullopt : std::optional(value.get<std::string>());
  }
  return file;
}

}  // namespace

Counts Manifest::null_counts() const {
  Counts counts;
  for (const Column& column : row_schema) counts[column.name] = 0;
  for (const FileStats& file : files) {
    for (const auto& [column, count] : file.entry.null_counts) counts[column] += count;
  }
  return counts;
}

Json to_json(const FileEntry& entry) {
  return {{"path", entry.path},    {"rows", entry.rows},
          {"bytes", entry.bytes},  {"contract_hash", entry.contract_hash},
          {"flags", entry.flags},  {"null_counts", entry.null_counts},
          {"sha256", entry.sha256}};
}

Json to_json(const std::map<std::string, Scalar>& stats) {
  Json json = Json::object();
  for (const auto& [key, value] : stats) json[key] = base::scalar_json(value);
  return json;
}

std::string data_hash(const std::vector<FileStats>& files) {
  std::map<std::string_view, const FileStats*> ordered;
  for (const FileStats& file : files) ordered[file.entry.path] = &file;
  base::Sha256 hash;
  for (const auto& [path, file] : ordered)
    hash.add(path).add(":").add(file->entry.sha256).add(file->deletes.empty() ? "" : ":").add(file->deletes).add("\n");
  return hash.hex();
}

std::string encode(const Manifest& manifest) {
  Json json = base::new_state_json();
  json.update({{"contract", manifest.contract},
               {"contract_hash", manifest.contract_hash},
               {"compilation_hash", manifest.compilation_hash},
               {"secret_id", manifest.secret_id},
               {"commit", manifest.commit ? Json(*manifest.commit) : Json()},
               {"commit_id", manifest.commit_id},
               {"written_at", base::format_instant(manifest.written_at)},
               {"row_count", manifest.row_count},
               {"failures", manifest.failures},
               {"valid", manifest.breached.empty()},
               {"breached", manifest.breached},
               {"guarantees", Json::object()},
               {"stats", to_json(manifest.stats)},
               {"data_hash", manifest.data_hash},
               {"row_schema", Json::array()}});
  if (!manifest.fields_key.empty()) json["fields_key"] = manifest.fields_key;
  for (const auto& [id, decision] : manifest.guarantees) {
    json["guarantees"][id] = {
        {"holds", decision.holds}, {"snapshot_id", nullptr}, {"decided_at", base::format_instant(decision.decided_at)}};
  }
  for (const Column& column : manifest.row_schema) {
    json["row_schema"].push_back({{"name", column.name}, {"type", column.arrow_type}, {"nullable", true}});
  }
  std::vector<std::string> files;
  files.reserve(manifest.files.size());
  for (const FileStats& file : manifest.files) files.push_back(encode_file_stats(file));
  return base::with_checksum(json, files);
}

Manifest decode_manifest(const base::Path& path, const Json& json) {
  Manifest manifest{.contract = json.at("contract"),
                    .contract_hash = json.at("contract_hash"),
                    .compilation_hash = json.at("compilation_hash"),
                    .secret_id = json.at("secret_id"),
                    .commit_id = json.at("commit_id"),
                    .fields_key = json.value("fields_key", ""),
                    .written_at = instant_of(json.at("written_at"), path),
                    .row_count = json.at("row_count"),
                    .failures = json.at("failures"),
                    .breached = json.at("breached"),
                    .data_hash = json.at("data_hash")};
  if (!json.at("commit").is_null()) manifest.commit = json.at("commit").get<std::int64_t>();
  for (const auto& [id, decision] : json.at("guarantees").items()) {
    manifest.guarantees[id] = {decision.at("holds"), instant_of(decision.at("decided_at"), path)};
  }
  for (const auto& [key, value] : json.at("stats").items()) manifest.stats[key] = scalar_of(value);
  for (const Json& column : json.at("row_schema")) {
    manifest.row_schema.push_back({.name = column.at("name"), .arrow_type = column.at("type")});
  }
  for (const Json& file : json.at("files")) manifest.files.push_back(decode_file_stats(file));
  return manifest;
}

}  // namespace stipule::storage
