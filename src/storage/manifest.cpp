#include "storage/manifest.hpp"

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/json_cursor.hpp"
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

void append_value(std::string& line, std::int64_t number) { line += std::string_view(fmt::format_int(number).c_str()); }
void append_value(std::string& line, const std::string& text) { base::append_json_string(line, text); }
void append_value(std::string& line, const std::optional<std::string>& text) {
  text ? append_value(line, *text) : void(line += "null");
}

void append_value(std::string& line, const base::ValueRange& range) {
  for (const auto* end : {&range.lower, &range.upper}) {
    line += end == &range.lower ? '[' : ',';
    std::visit([&](const auto& value) { append_value(line, value); }, *end);
  }
  line += ']';
}

template <class Value>
void append_value(std::string& line, const std::map<std::string, Value>& members) {
  line += '{';
  for (const auto& [key, value] : members) {
    if (line.back() != '{') line += ',';
    append_value(line, key);
    append_value(line += ':', value);
  }
  line += '}';
}

// The JSON is built as text for speed, since every append writes the line of every file.
const std::string& encode_file_stats(const FileStats& file, std::string& line) {
  line.clear();
  const auto add = [&](std::string_view name, const auto& value) {
    append_value(line.append(line.empty() ? "{\"" : ",\"").append(name).append("\":"), value);
  };
  add("path", file.entry.path);
  add("rows", file.entry.rows);
  add("bytes", file.entry.bytes);
  add("contract_hash", file.entry.contract_hash);
  add("sha256", file.entry.sha256);
  add("modified_ns", file.version.modified_ns);
  add("changed_ns", file.version.changed_ns);
  add("flags", file.entry.flags);
  add("null_counts", file.entry.null_counts);
  add("partition", file.partition);
  if (!file.stored_types.empty()) add("stored_types", file.stored_types);
  if (!file.failures.empty()) add("failures", file.failures);
  if (!file.deletes.empty()) add("deletes", file.deletes);
  if (!file.deletes.empty()) add("deleted_rows", file.deleted_rows);
  if (!file.ranges.empty()) line.append(R"(,"ranges":)").append(file.ranges);
  line += '}';
  return line;
}

void read_value(base::JsonCursor& in, std::int64_t& number) { number = in.integer(); }
void read_value(base::JsonCursor& in, std::string& text) { in.read(text); }
void read_value(base::JsonCursor& in, std::optional<std::string>& text) {
  if (!in.take_null()) text = in.text();
}

template <class Value>
void read_value(base::JsonCursor& in, std::map<std::string, Value>& members) {
  for (std::string name; in.next_member(name);) read_value(in, members.try_emplace(members.end(), name)->second);
}

FileStats decode_file_stats(base::JsonCursor& in) {
  FileStats file;
  for (std::string name; in.next_member(name);) {
    const auto take = [&](std::string_view member, auto& value) {
      if (member == name) read_value(in, value);
      return member == name;
    };
    FileEntry& entry = file.entry;
    if (take("path", entry.path) || take("rows", entry.rows) || take("bytes", entry.bytes) ||
        take("contract_hash", entry.contract_hash) || take("sha256", entry.sha256) ||
        take("modified_ns", file.version.modified_ns) || take("changed_ns", file.version.changed_ns) ||
        take("flags", entry.flags) || take("null_counts", entry.null_counts) || take("partition", file.partition) ||
        take("stored_types", file.stored_types) || take("failures", file.failures) || take("deletes", file.deletes) ||
        take("deleted_rows", file.deleted_rows))
      continue;
    if (const std::string_view skipped = in.skip(); name == "ranges") file.ranges = skipped;
  }
  file.version.bytes = file.entry.bytes;
  return file;
}

Manifest manifest_of(const base::Path& path, const Json& json, base::JsonCursor files) {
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
  manifest.files.reserve(files.lines_left());
  while (files.next_element()) manifest.files.push_back(decode_file_stats(files));
  return manifest;
}

}  // namespace

Counts Manifest::null_counts() const {
  Counts counts;
  for (const Column& column : row_schema) counts[column.name] = 0;
  for (const FileStats& file : files) {
    for (const auto& [column, count] : file.entry.null_counts) {
      if (count > 0) counts[column] += count;
    }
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
  std::vector<std::pair<std::string_view, const FileStats*>> ordered;
  ordered.reserve(files.size());
  for (const FileStats& file : files) ordered.emplace_back(file.entry.path, &file);
  std::ranges::sort(ordered);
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
  std::string line;
  for (const FileStats& file : manifest.files) files.push_back(encode_file_stats(file, line));
  return base::with_checksum(json, files);
}

Manifest decode_manifest(const base::Path& path, const std::string& text) {
  std::string_view files;
  const Json json = base::parse_state_file(path, text, "files", files);
  return base::decode_checked(path, [&] { return manifest_of(path, json, {path, files}); });
}

std::string encode_ranges(const std::map<std::string, base::ValueRange>& by_column) {
  std::string text;
  if (!by_column.empty()) append_value(text, by_column);
  return text;
}

std::optional<base::ValueRange> range_of(const FileStats& file, std::string_view column) {
  static const base::Path kName = "manifest";
  base::JsonCursor in(kName, file.ranges);
  for (std::string name; !file.ranges.empty() && in.next_member(name); in.skip()) {
    if (name != column) continue;
    const auto next_end = [&] {
      using End = decltype(base::ValueRange::lower);
      return in.next_element() && in.is_at_text() ? End(in.text()) : End(in.integer());
    };
    return base::ValueRange{next_end(), next_end()};
  }
  return std::nullopt;
}

}  // namespace stipule::storage
