// Patterns that RE2 cannot compile: look-around, back-references and class subtraction. ICU runs them, under a step
// limit.
#pragma once

#include <optional>

#include "cel/regex.hpp"

namespace stipule::datapackage {

// Threads may share a BacktrackingPattern.
class BacktrackingPattern {
 public:
  using Classes = cel::Regex::Classes;
  explicit BacktrackingPattern(std::string_view source, Classes classes = Classes::Unicode);

  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] bool compiles() const { return compiled_ != nullptr; }
  // These return nothing at the step limit. The limit counts steps and not time, so results are reproducible.
  [[nodiscard]] std::optional<bool> found_in(std::string_view text) const { return match(text, false); }
  [[nodiscard]] std::optional<bool> matches_whole(std::string_view text) const { return match(text, true); }

 private:
  struct IcuPattern;
  [[nodiscard]] std::optional<bool> match(std::string_view text, bool is_anchored) const;

  std::string source_;
  std::shared_ptr<const IcuPattern> compiled_;
};

}  // namespace stipule::datapackage
