// The interface of the GEOS plugin, which exports it as `stipule_geos_plugin`.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace stipule {

// A GEOS context, for one thread at a time. A geometry that cannot be parsed throws std::invalid_argument.
class Geos {
 public:
  enum class Encoding : std::uint8_t { Wkt, Wkb, GeoJson };
  struct EncodedGeometry {
    Encoding encoding = Encoding::Wkt;
    std::string_view bytes;
  };

  Geos() = default;
  Geos(const Geos&) = delete;
  Geos& operator=(const Geos&) = delete;
  virtual ~Geos() = default;

  // Sets the area and the distance that `is_within_distance` tests against.
  virtual void prepare(EncodedGeometry area, double distance) = 0;
  virtual bool is_within_distance(EncodedGeometry geometry) = 0;
  virtual std::string wkb(EncodedGeometry geometry) = 0;
  virtual std::string wkt(EncodedGeometry geometry) = 0;
};

struct GeosPlugin {
  std::unique_ptr<Geos> (*open)();
};

}  // namespace stipule
