// The box around a shape, found without building the shape.
#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <string_view>

namespace stipule::geo {

constexpr int kDeepestShape = 32;

// It starts empty.
struct Box {
  double min_x = std::numeric_limits<double>::infinity();
  double min_y = std::numeric_limits<double>::infinity();
  double max_x = -std::numeric_limits<double>::infinity();
  double max_y = -std::numeric_limits<double>::infinity();

  // A NaN, which stands for an empty point, is passed over.
  void add(double x, double y) {
    *this = {std::min(min_x, x), std::min(min_y, y), std::max(max_x, x), std::max(max_y, y)};
  }
  [[nodiscard]] bool is_empty() const { return min_x > max_x || min_y > max_y; }
  [[nodiscard]] bool meets(const Box& other) const {
    return min_x <= other.max_x && other.min_x <= max_x && min_y <= other.max_y && other.min_y <= max_y;
  }
  [[nodiscard]] bool holds(const Box& other) const {
    return min_x <= other.min_x && other.max_x <= max_x && min_y <= other.min_y && other.max_y <= max_y;
  }
};

// Only for plainly written points, lines and polygons, and sets of one such kind. Empty for any other text.
std::optional<Box> wkt_envelope(std::string_view text);

struct WkbFacts {
  Box box;
  bool is_iso = true;  // False if it has PostGIS's extensions.
};
// Empty unless the bytes are exactly one shape of the seven simple kinds.
std::optional<WkbFacts> inspect_wkb(std::string_view bytes);

}  // namespace stipule::geo
