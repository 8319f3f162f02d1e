#include "base/json.hpp"

#include "base/hash.hpp"
#include "base/json_cursor.hpp"
#include "base/strings.hpp"

namespace stipule::base {
namespace {

constexpr int kMaxJsonDepth = 32;

std::string checksum_member(std::string_view preceding_text) {
  return fmt::format(",\n  \"checksum\": \"{}\"\n}}\n", sha256_hex(preceding_text));
}

std::string without_closing_brace(const Json& value) {
  std::string text = indented_json(value);
  text.resize(text.size() - std::string_view("\n}").size());
  return text;
}

Json verified(const Path& path, std::string_view text, Json value) {
  const auto version = value.at("format").get<std::int64_t>();
  if (version > kFormatVersion) throw NewerFormatError(path, version);
  const std::string_view body = text.substr(0, text.rfind(",\n  \"checksum\""));
  if (text.substr(body.size()) != checksum_member(body)) fail_damaged(path, "it does not match its checksum");
  return value;
}

}  // namespace

// Depth is limited because copying a value recurses. The text is scanned here, since the parser's depth callback takes
// quadratic time on a long array.
bool is_nested_deeper(std::string_view text, int levels) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size() && depth <= levels; ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (!in_string) depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
  }
  return depth > levels;
}

std::string compact_json(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string indented_json(const Json& value) { return value.dump(2, ' ', false, Json::error_handler_t::replace); }

std::string json_string(const std::string& text) {
  std::string json;
  append_json_string(json, text);
  return json;
}

void append_json_string(std::string& out, const std::string& text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, is_plain)) {
    ((out += '"') += text) += '"';
  } else {
    out += compact_json(text);
  }
}

Json new_state_json() { return {{"format", kFormatVersion}}; }

std::string with_checksum(const Json& value) {
  const std::string text = without_closing_brace(value);
  return text + checksum_member(text);
}

std::string with_checksum(const Json& value, const std::vector<std::string>& files) {
  constexpr std::string_view kBetween = ",\n    ";
  std::string text = without_closing_brace(value) + ",\n  \"files\": [\n    ";
  std::size_t size = text.size() + (2 * checksum_member({}).size());
  for (const std::string& file : files) size += file.size() + kBetween.size();
  text.reserve(size);
  for (const std::string& file : files) text.append(&file == files.data() ? "" : kBetween).append(file);
  text += "\n  ]";
  text += checksum_member(text);
  return text;
}

NewerFormatError::NewerFormatError(const Path& path, std::int64_t version)
    : Error(ErrorCode::InvalidState,
            fmt::format("`{}` has format version {}, and this release of stipule reads up to {}; upgrade stipule",
                        printable(path.string()), version, kFormatVersion)) {}

void fail_damaged(const Path& path, std::string_view cause) {
  if (cause.starts_with("[json.")) cause.remove_prefix(cause.find(' ') + 1);
  fail_state("`{}` is damaged: {}", printable(path.string()), printable(first_characters(cause, 200)));
}

std::shared_ptr<const Json> read_state_file(const Path& path) {
  if (auto json = DecodedFiles<Json>::read(path, parse_state_file)) return json;
  return std::make_shared<const Json>(parse_state_file(path, read_file(path, kMaxStateFileBytes)));
}

Json parse_stored_json(const Path& path, std::string_view text, int max_depth) {
  if (is_nested_deeper(text, max_depth)) fail_damaged(path, "it is nested too deeply");
  return Json::parse(text);
}

Json parse_state_file(const Path& path, const std::string& text) {
  return decode_checked(path, [&] { return verified(path, text, parse_stored_json(path, text, kMaxJsonDepth)); });
}

Json parse_state_file(const Path& path, const std::string& text, std::string_view member, std::string_view& unparsed) {
  return decode_checked(path, [&] {
    Json value = Json::object();
    JsonCursor cursor(path, text);
    for (std::string name; cursor.next_member(name);) {
      const std::string_view skipped = cursor.skip();
      if (name == member) {
        unparsed = skipped;
      } else {
        value[name] = parse_stored_json(path, skipped, kMaxJsonDepth);
      }
    }
    return verified(path, text, std::move(value));
  });
}

std::string format_file_text() {
  Json json = new_state_json();
  json["written_by"] = "stipule";
  return with_checksum(json);
}

void check_state_folder(const Path& folder) {
  // stipule creates the format file before anything else, so a folder with other names but no format file is another
  // program's. An Iceberg catalog does not count, since another tool may have created it there first.
  const auto is_ignorable = [](const std::string& name) {
    return is_temporary_name(name) || name.starts_with("catalog.db");
  };
  if (DecodedFiles<Json>::read(folder / kFormatFileName, parse_state_file)) return;
  if (!base::exists(folder / kFormatFileName) && std::ranges::all_of(list_names(folder), is_ignorable)) return;
  if (!base::exists(folder / kFormatFileName)) {
    fail_state(
        "`{}` was written by peQL, and stipule leaves it untouched. To move over: move this folder, and the `_peql` "
        "folder beside each dataset, out of the way; run `stipule register` on each contract, with one of its data "
        "files as --schema; then run `stipule publish` again. The Parquet files are read where they are",
        printable(folder.string()));
  }
  read_state_file(folder / kFormatFileName);
}

void make_state_folder(const Path& folder) {
  if (DecodedFiles<Json>::read(folder / kFormatFileName, parse_state_file)) return;
  check_state_folder(folder);
  make_folders(folder);
  create_if_absent(folder / kFormatFileName, format_file_text());
}

}  // namespace stipule::base
