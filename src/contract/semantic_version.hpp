#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stipule::contract {

// A semantic version, ordered by its precedence.
class Version {
 public:
  static std::optional<Version> parse(std::string_view text);

  [[nodiscard]] const std::string& text() const { return text_; }
  // Without the build part, which takes no part in the order.
  [[nodiscard]] std::string key() const { return text_.substr(0, text_.find('+')); }
  std::strong_ordering operator<=>(const Version& other) const;

 private:
  std::string text_;
  std::vector<std::string> release_;
  std::vector<std::string> prerelease_;
};

}  // namespace stipule::contract
