// The table of calls that the GEOS module exports, under the name `stipule_geos_module`.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace stipule {

// For one thread at a time. A shape that cannot be read throws std::invalid_argument.
class Geos {
 public:
  enum class Form : std::uint8_t { Wkt, Wkb, GeoJson };
  struct Shape {
    Form form = Form::Wkt;
    std::string_view bytes;
  };

  Geos() = default;
  Geos(const Geos&) = delete;
  Geos& operator=(const Geos&) = delete;
  virtual ~Geos() = default;

  // Sets what `reaches` tests against: all that lies within `distance` of the shape.
  virtual void prepare(Shape area, double distance) = 0;
  virtual bool reaches(Shape shape) = 0;
  virtual std::string wkb(Shape shape) = 0;
  virtual std::string wkt(Shape shape) = 0;
};

struct GeosModule {
  std::unique_ptr<Geos> (*open)();
};

}  // namespace stipule
