#include "base/json.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"

namespace stipule::base {
namespace {

constexpr int kDeepestNesting = 32;

std::string checksum_member(std::string_view before) {
  return fmt::format(",\n  \"checksum\": \"{}\"\n}}\n", sha256_hex(before));
}

std::string left_open(const Json& value) {
  std::string text = indented(value);
  text.resize(text.size() - std::string_view("\n}").size());
  return text;
}

// Copying a value recurses. The parser's own way to watch the depth takes quadratic time on a long array.
bool is_too_deep(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size() && depth <= kDeepestNesting; ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (!in_string) depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
  }
  return depth > kDeepestNesting;
}

}  // namespace

std::string compact(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string indented(const Json& value) { return value.dump(2, ' ', false, Json::error_handler_t::replace); }

std::string json_string(const std::string& text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  return std::ranges::all_of(text, is_plain) ? '"' + text + '"' : compact(text);
}

Json new_stored() { return {{"format", kFormatVersion}}; }

std::string sealed(const Json& value) {
  const std::string text = left_open(value);
  return text + checksum_member(text);
}

std::string sealed(const Json& value, const std::vector<std::string>& files) {
  const std::string text =
      fmt::format("{},\n  \"files\": [\n    {}\n  ]", left_open(value), fmt::join(files, ",\n    "));
  return text + checksum_member(text);
}

NewerFormat::NewerFormat(const Path& path, std::int64_t version)
    : Error(ErrorKind::Invalid,
            fmt::format("`{}` has format version {}, and this release of stipule reads up to {}; upgrade stipule",
                        printable(path.string()), version, kFormatVersion)) {}

void fail_damaged(const Path& path, std::string_view cause) {
  if (cause.starts_with("[json.")) cause.remove_prefix(cause.find(' ') + 1);
  fail_invalid("`{}` is damaged: {}", printable(path.string()), printable(first_characters(cause, 200)));
}

Json read_stored(const Path& path) { return parse_stored(path, read_file(path, kLargestStoredFile)); }

Json parse_stored(const Path& path, const std::string& text) {
  if (is_too_deep(text)) fail_damaged(path, "it is nested too deeply");
  return decoding(path, [&] {
    Json value = Json::parse(text);
    const auto version = value.at("format").get<std::int64_t>();
    if (version > kFormatVersion) throw NewerFormat(path, version);
    const std::string_view body = std::string_view(text).substr(0, text.rfind(",\n  \"checksum\""));
    if (text.substr(body.size()) != checksum_member(body)) fail_damaged(path, "it does not match its checksum");
    return value;
  });
}

void check_state_folder(const Path& folder) {
  // The marker is made before anything else, so a listing with other names but no marker is not ours.
  // Another tool may have made the Iceberg catalog there first.
  const auto is_neutral = [](const std::string& name) {
    return is_temporary_name(name) || name.starts_with("catalog.db");
  };
  if (!base::exists(folder / kMarkerName) && std::ranges::all_of(list_names(folder), is_neutral)) return;
  if (!base::exists(folder / kMarkerName)) {
    fail_invalid(
        "`{}` was written by peQL, and stipule leaves it untouched. To move over: move this folder, and the `_peql` "
        "folder beside each dataset, out of the way; run `stipule register` on each contract, with one of its data "
        "files as --schema; then run `stipule publish` again. The Parquet files are read where they are",
        printable(folder.string()));
  }
  read_stored(folder / kMarkerName);
}

void make_state_folder(const Path& folder) {
  check_state_folder(folder);
  if (base::exists(folder / kMarkerName)) return;
  make_folders(folder);
  Json marker = new_stored();
  marker["written_by"] = "stipule";
  create_if_absent(folder / kMarkerName, sealed(marker));
}

}  // namespace stipule::base
