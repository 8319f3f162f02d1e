// Bounding boxes of WKT and WKB, found by scanning them, without building a geometry.
#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <string_view>

namespace stipule::geo {

constexpr int kMaxGeometryDepth = 32;

// A default box is empty.
struct BoundingBox {
  double min_x = std::numeric_limits<double>::infinity();
  double min_y = std::numeric_limits<double>::infinity();
  double max_x = -std::numeric_limits<double>::infinity();
  double max_y = -std::numeric_limits<double>::infinity();

  // Extends the box to a point. A NaN, which stands for an empty point, is ignored.
  void add(double x, double y) {
    *this = {std::min(min_x, x), std::min(min_y, y), std::max(max_x, x), std::max(max_y, y)};
  }
  [[nodiscard]] bool is_empty() const { return min_x > max_x || min_y > max_y; }
  [[nodiscard]] bool intersects(const BoundingBox& other) const {
    return min_x <= other.max_x && other.min_x <= max_x && min_y <= other.max_y && other.min_y <= max_y;
  }
  [[nodiscard]] bool contains(const BoundingBox& other) const {
    return min_x <= other.min_x && other.max_x <= max_x && min_y <= other.min_y && other.max_y <= max_y;
  }
};

// Handles only simply written points, lines and polygons, and their MULTI forms. Gives nothing for any other text.
std::optional<BoundingBox> wkt_bounding_box(std::string_view text);

struct WkbSummary {
  BoundingBox box;
  bool is_iso = true;  // False for PostGIS's extended WKB.
};
// Gives nothing unless the bytes are exactly one geometry of the seven Simple Features types.
std::optional<WkbSummary> inspect_wkb(std::string_view bytes);

}  // namespace stipule::geo
