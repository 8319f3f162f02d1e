// JSON files that the engine stores. Each names its format version.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "base/fail.hpp"
#include "base/files.hpp"

namespace stipule::base {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 2;
constexpr std::int64_t kLargestStoredFile = std::int64_t{1} << 30;

// Bytes that are not UTF-8, which a path or a message may hold, become U+FFFD.
std::string compact(const Json& value);
std::string indented(const Json& value);
// The same for one string, and quick if it needs no escapes.
std::string json_string(const std::string& text);

// An object that holds only the format version, to be filled and stored.
Json new_stored();
// The text to store. It ends with a checksum, since an edit that left valid JSON could switch a rule off.
std::string sealed(const Json& value);
// The same, with a last member `files`. Its entries, one to a line, are most of what an append reads and writes.
std::string sealed(const Json& value, const std::vector<std::string>& files);

class NewerFormat : public Error {
 public:
  NewerFormat(const Path& path, std::int64_t version);
};

// Refuses a file that is damaged or of a newer format.
Json read_stored(const Path& path);
Json parse_stored(const Path& path, const std::string& text);
[[noreturn]] void fail_damaged(const Path& path, std::string_view cause);

// Runs `work` on what was read from `path`; a missing or mistyped member is reported as damage.
template <class Work>
auto decoding(const Path& path, const Work& work) {
  try {
    return work();
  } catch (const Json::exception& error) {
    fail_damaged(path, error.what());
  }
}

template <class Decode>
auto read_stored(const Path& path, const Decode& decode) {
  return decoding(path, [&] { return decode(read_stored(path)); });
}

// Reads stored files, and decodes a text only if it is not one of the last few. Copies share what they know.
template <class T>
class Memo {
 public:
  // Null if the file is absent.
  std::shared_ptr<const T> read(const Path& path, T (*decode)(const Path&, const Json&)) const {
    std::optional<File> file = File::open_if_present(path);
    if (!file) return nullptr;
    std::string text = file->read_all(kLargestStoredFile);
    if (auto known = find(text)) return known;
    auto value = std::make_shared<const T>(decoding(path, [&] { return decode(path, parse_stored(path, text)); }));
    remember(std::move(text), value);
    return value;
  }

  void remember(std::string text, std::shared_ptr<const T> value) const {
    const std::scoped_lock lock(known_->mutex);
    known_->last[1] = std::exchange(known_->last[0], {std::move(text), std::move(value)});
  }

 private:
  struct Known {
    std::mutex mutex;
    std::array<std::pair<std::string, std::shared_ptr<const T>>, 2> last;
  };

  [[nodiscard]] std::shared_ptr<const T> find(const std::string& text) const {
    const std::scoped_lock lock(known_->mutex);
    const auto found = std::ranges::find(known_->last, text, [](const auto& each) -> auto& { return each.first; });
    return found == known_->last.end() ? nullptr : found->second;
  }

  std::shared_ptr<Known> known_ = std::make_shared<Known>();
};

constexpr std::string_view kMarkerName = "format.json";

// Refuses a state folder that another program, or a newer release, wrote. An absent one is fine.
void check_state_folder(const Path& folder);
void make_state_folder(const Path& folder);

}  // namespace stipule::base
