// Patterns that RE2 cannot take: look-around, back-references and class subtraction. ICU runs them, under a step limit.
#pragma once

#include <optional>

#include "cel/pattern.hpp"

namespace stipule::datapackage {

// Threads may share one.
class BacktrackingPattern {
 public:
  using Classes = cel::Pattern::Classes;
  explicit BacktrackingPattern(std::string_view source, Classes classes = Classes::Unicode);

  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] bool compiles() const { return compiled_ != nullptr; }
  // These give nothing if the limit is reached first. It counts steps, not time, so every run agrees.
  [[nodiscard]] std::optional<bool> found_in(std::string_view text) const { return match(text, false); }
  [[nodiscard]] std::optional<bool> matches_whole(std::string_view text) const { return match(text, true); }

 private:
  struct Compiled;
  [[nodiscard]] std::optional<bool> match(std::string_view text, bool is_whole) const;

  std::string source_;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace stipule::datapackage
