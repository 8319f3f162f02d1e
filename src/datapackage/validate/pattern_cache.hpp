#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "cel/pattern.hpp"

namespace stipule::datapackage {

// Matches whole values against a pattern, for one thread. A column's values have few shapes, once the letters and
// digits that the pattern cannot tell apart count as one, so the answers for recent shapes are remembered.
class ShapeMatcher {
 public:
  explicit ShapeMatcher(std::string_view source);

  bool matches(std::string_view text);

 private:
  static constexpr std::size_t kWords = 7;
  struct Known {
    std::array<std::uint64_t, kWords> shape{};
    std::uint32_t size = ~0U;
    bool matches = false;
  };

  cel::Pattern pattern_;
  std::array<char, 256> stand_ins_{};
  std::vector<Known> known_;
};

}  // namespace stipule::datapackage
