// Matches whole values against a pattern, with a cache in front of the regex engine.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "cel/regex.hpp"

namespace stipule::datapackage {

// Letters and digits that the pattern cannot tell apart map to one representative. A column's values then have few
// distinct signatures, and the result for each recent one is cached. Each thread needs its own.
class CachingMatcher {
 public:
  explicit CachingMatcher(std::string_view source);

  bool matches(std::string_view text);

 private:
  static constexpr std::size_t kWords = 7;
  struct CachedMatch {
    std::array<std::uint64_t, kWords> signature{};
    std::uint32_t size = ~0U;
    bool matches = false;
  };

  cel::Regex pattern_;
  std::array<char, 256> representatives_{};
  std::vector<CachedMatch> cache_;
};

}  // namespace stipule::datapackage
