// Regular expressions for rules and constraints, on RE2, which matches in linear time.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace stipule {
class RegexProgram;
}

namespace stipule::cel {

// A compiled pattern, in which \d, \w and \s cover Unicode by default. Threads may share one.
class Regex {
 public:
  enum class Classes : std::uint8_t { Unicode, Ascii };
  explicit Regex(std::string_view source, Classes classes = Classes::Unicode);

  // Why the pattern does not compile, or empty if it does.
  [[nodiscard]] const std::string& error() const;
  [[nodiscard]] bool found_in(std::string_view text) const;
  [[nodiscard]] bool matches_whole(std::string_view text) const;

 private:
  std::shared_ptr<const RegexProgram> compiled_;
};

}  // namespace stipule::cel
