// JSON as text, and the engine's state files: JSON objects that start with a format version and end with a checksum.
#pragma once

#include <memory>
#include <string>

#include <nlohmann/json.hpp>

#include "base/fail.hpp"
#include "base/file_cache.hpp"

namespace stipule::base {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 2;

// Whether JSON text has more levels than this. Copying a value is recursive, so a deep one must be refused unparsed.
bool is_nested_deeper(std::string_view text, int levels);

// Parses a stored file. It reports too deep a value as damage to `path`, and throws the JSON library's other errors.
Json parse_stored_json(const Path& path, std::string_view text, int max_depth);

// These serialise a value. Invalid UTF-8, which a path or a message may hold, becomes U+FFFD.
std::string compact_json(const Json& value);
std::string indented_json(const Json& value);
// Serialises one string, with a fast path for text that needs no escapes.
std::string json_string(const std::string& text);
void append_json_string(std::string& out, const std::string& text);

// Returns an object that holds only the format version, as the start of a state file.
Json new_state_json();
// Serialises a state file. The checksum catches an edit that leaves valid JSON, which could switch a rule off.
std::string with_checksum(const Json& value);
// This overload adds a last member `files` from entries that are already serialised, one to a line. They are most of
// what an append reads and writes.
std::string with_checksum(const Json& value, const std::vector<std::string>& files);

class NewerFormatError : public Error {
 public:
  NewerFormatError(const Path& path, std::int64_t version);
};

// These throw if the file is damaged or has a newer format.
std::shared_ptr<const Json> read_state_file(const Path& path);
Json parse_state_file(const Path& path, const std::string& text);
// Parses all but one member, whose text it gives in `unparsed`. That is for a long list, which a JsonCursor then reads.
Json parse_state_file(const Path& path, const std::string& text, std::string_view member, std::string_view& unparsed);
[[noreturn]] void fail_damaged(const Path& path, std::string_view cause);

// Runs `decode` on JSON that was read from `path`, and reports a missing or mistyped member as damage to that file.
template <class Decode>
auto decode_checked(const Path& path, const Decode& decode) {
  try {
    return decode();
  } catch (const Json::exception& error) {
    fail_damaged(path, error.what());
  }
}

template <class Decode>
auto read_state_file(const Path& path, const Decode& decode) {
  return decode_checked(path, [&] { return decode(*read_state_file(path)); });
}

// The format file marks a state folder as stipule's, and gives its format version.
constexpr std::string_view kFormatFileName = "format.json";
std::string format_file_text();

// Throws if another program or a newer release wrote the state folder. An absent folder passes.
void check_state_folder(const Path& folder);
void make_state_folder(const Path& folder);

}  // namespace stipule::base
