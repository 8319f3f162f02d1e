// The GEOS plugin: the only code that calls GEOS.
#include <stdexcept>

#define GEOS_USE_ONLY_R_API
#include <geos_c.h>
#include <stipule/export.hpp>

#include "base/plugins/geos.hpp"

namespace {

using stipule::Geos;

class GeosContext : public Geos {
 public:
  GeosContext() {
    const auto save_message = [](const char* message, void* self) {
      static_cast<GeosContext*>(self)->message_ = message;
    };
    GEOSContext_setErrorMessageHandler_r(handle(), save_message, this);
    GEOSWKBWriter_setFlavor_r(handle(), wkb_writer_.get(), GEOS_WKB_ISO);
  }

  void prepare(EncodedGeometry area, double distance) override {
    constexpr int kSegmentsInQuarter = 16;
    prepared_.reset();
    area_ = read(area);
    if (distance < 0)
      area_ = take_ownership(GEOSBuffer_r(handle(), area_.get(), distance, kSegmentsInQuarter), GEOSGeom_destroy_r);
    prepared_ = take_ownership(GEOSPrepare_r(handle(), area_.get()), GEOSPreparedGeom_destroy_r);
    distance_ = distance;
  }

  bool is_within_distance(EncodedGeometry encoded) override {
    const auto geometry = read(encoded);
    if (GEOSisEmpty_r(handle(), geometry.get()) == 1) return false;
    const char result = distance_ > 0
                            ? GEOSPreparedDistanceWithin_r(handle(), prepared_.get(), geometry.get(), distance_)
                            : GEOSPreparedIntersects_r(handle(), prepared_.get(), geometry.get());
    if (result > 1) throw std::invalid_argument(message_);
    return result == 1;
  }

  std::string wkb(EncodedGeometry encoded) override {
    std::size_t size = 0;
    const auto bytes = take_ownership<void>(
        GEOSWKBWriter_write_r(handle(), wkb_writer_.get(), read(encoded).get(), &size), GEOSFree_r);
    return {static_cast<const char*>(bytes.get()), size};
  }

  std::string wkt(EncodedGeometry encoded) override {
    const auto text =
        take_ownership<void>(GEOSWKTWriter_write_r(handle(), wkt_writer_.get(), read(encoded).get()), GEOSFree_r);
    return static_cast<const char*>(text.get());
  }

 private:
  template <class T>
  struct GeosDeleter {
    GEOSContextHandle_t handle;
    void (*destroy)(GEOSContextHandle_t, T*);

    void operator()(T* object) const { destroy(handle, object); }
  };
  template <class T>
  using GeosPtr = std::unique_ptr<T, GeosDeleter<T>>;

  [[nodiscard]] GEOSContextHandle_t handle() const { return handle_.get(); }

  template <class T>
  GeosPtr<T> take_ownership(T* object, void (*destroy)(GEOSContextHandle_t, T*)) const {
    if (object == nullptr) throw std::invalid_argument(message_);
    return {object, {handle(), destroy}};
  }

  GeosPtr<GEOSGeometry> read(EncodedGeometry encoded) {
    if (encoded.encoding == Encoding::Wkb) {
      const auto* bytes = reinterpret_cast<const unsigned char*>(encoded.bytes.data());
      return take_ownership(GEOSWKBReader_read_r(handle(), wkb_reader_.get(), bytes, encoded.bytes.size()),
                            GEOSGeom_destroy_r);
    }
    text_ = encoded.bytes;
    return take_ownership(encoded.encoding == Encoding::Wkt
                              ? GEOSWKTReader_read_r(handle(), wkt_reader_.get(), text_.c_str())
                              : GEOSGeoJSONReader_readGeometry_r(handle(), json_reader_.get(), text_.c_str()),
                          GEOSGeom_destroy_r);
  }

  std::string message_;
  std::unique_ptr<GEOSContextHandle_HS, void (*)(GEOSContextHandle_t)> handle_{GEOS_init_r(), GEOS_finish_r};
  GeosPtr<GEOSWKTReader> wkt_reader_ = take_ownership(GEOSWKTReader_create_r(handle()), GEOSWKTReader_destroy_r);
  GeosPtr<GEOSWKBReader> wkb_reader_ = take_ownership(GEOSWKBReader_create_r(handle()), GEOSWKBReader_destroy_r);
  GeosPtr<GEOSGeoJSONReader> json_reader_ =
      take_ownership(GEOSGeoJSONReader_create_r(handle()), GEOSGeoJSONReader_destroy_r);
  GeosPtr<GEOSWKTWriter> wkt_writer_ = take_ownership(GEOSWKTWriter_create_r(handle()), GEOSWKTWriter_destroy_r);
  GeosPtr<GEOSWKBWriter> wkb_writer_ = take_ownership(GEOSWKBWriter_create_r(handle()), GEOSWKBWriter_destroy_r);
  GeosPtr<GEOSGeometry> area_{nullptr, {}};
  GeosPtr<const GEOSPreparedGeometry> prepared_{nullptr, {}};
  double distance_ = 0;
  std::string text_;
};

std::unique_ptr<Geos> open() { return std::make_unique<GeosContext>(); }

}  // namespace

extern "C" STIPULE_API const stipule::GeosPlugin stipule_geos_plugin = {open};
