#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace stipule::cel {

// A regular expression in RE2's syntax, in which \d, \w and \s cover Unicode unless asked not to. Threads may share
// one.
class Pattern {
 public:
  enum class Classes : std::uint8_t { Unicode, Ascii };
  explicit Pattern(std::string_view source, Classes classes = Classes::Unicode);

  // Empty when the pattern is sound.
  [[nodiscard]] const std::string& error() const;
  [[nodiscard]] bool found_in(std::string_view text) const;
  [[nodiscard]] bool matches_whole(std::string_view text) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace stipule::cel
