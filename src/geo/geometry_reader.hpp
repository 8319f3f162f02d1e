// Shapes in cells, and the area that they are tested against.
#pragma once

#include <memory>
#include <string>

#include "base/plugins/geos.hpp"
#include "geo/bounding_box.hpp"

namespace stipule::geo {

struct Area {
  static Area of_box(const Box& box);
  // All that lies within `distance` of a shape, which is given as a cell's text would be.
  static Area around(std::string_view shape, double distance);

  Box box;
  bool is_box = false;
  std::string wkb;
  double distance = 0;
};

// Bytes are WKB. Text is WKT, GeoJSON, a geopoint in any of its formats, or WKB in hexadecimal or base64.
struct Cell {
  std::string_view content;
  bool is_bytes = false;
};

// For one thread at a time. A cell that is no shape is an error. GEOS is loaded only if boxes do not settle the matter.
class Shapes {
 public:
  explicit Shapes(std::shared_ptr<const Area> area = nullptr) : area_(std::move(area)) {}

  // Touching counts.
  bool is_in_area(Cell cell);
  bool is_in_area(double x, double y);
  std::string wkb(Cell cell);
  std::string wkt(Cell cell);

 private:
  struct Read {
    Geos::Shape shape;
    std::optional<Box> box;
  };

  Read read(Cell cell);
  Read read_json(std::string_view text);
  Read point(double x, double y);
  bool reaches(const Read& read);
  Geos& geos();

  std::shared_ptr<const Area> area_;
  std::unique_ptr<Geos> geos_;
  std::string bytes_;
};

}  // namespace stipule::geo
