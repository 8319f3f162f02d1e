// JSON files that the engine stores. Each names its format version.
#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "base/fail.hpp"
#include "base/files.hpp"

namespace stipule::base {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

// Bytes that are not UTF-8, which a path or a message may hold, become U+FFFD.
std::string compact(const Json& value);
std::string indented(const Json& value);

// An object that holds only the format version, to be filled and stored.
Json new_stored();
// The text to store. It ends with a checksum, since an edit that left valid JSON could switch a rule off.
std::string sealed(const Json& value);

class NewerFormat : public Error {
 public:
  NewerFormat(const Path& path, std::int64_t version);
};

// Refuses a file that is damaged or of a newer format.
Json read_stored(const Path& path);
[[noreturn]] void fail_damaged(const Path& path, std::string_view cause);

// Reads a stored file through `decode`; a missing or mistyped member is reported as damage.
template <class Decode>
auto read_stored(const Path& path, const Decode& decode) {
  try {
    return decode(read_stored(path));
  } catch (const Json::exception& error) {
    fail_damaged(path, error.what());
  }
}

constexpr std::string_view kMarkerName = "format.json";

// Refuses a state folder that another program, or a newer release, wrote. An absent one is fine.
void check_state_folder(const Path& folder);
void make_state_folder(const Path& folder);

}  // namespace stipule::base
