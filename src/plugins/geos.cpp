// All that calls GEOS.
#include <stdexcept>

#define GEOS_USE_ONLY_R_API
#include <geos_c.h>
#include <stipule/export.hpp>

#include "base/plugins/geos.hpp"

namespace {

using stipule::Geos;

class Context : public Geos {
 public:
  Context() {
    const auto keep = [](const char* message, void* self) { static_cast<Context*>(self)->message_ = message; };
    GEOSContext_setErrorMessageHandler_r(handle(), keep, this);
    GEOSWKBWriter_setFlavor_r(handle(), wkb_writer_.get(), GEOS_WKB_ISO);
  }

  void prepare(Shape area, double distance) override {
    constexpr int kSegmentsInQuarter = 16;
    prepared_.reset();
    area_ = read(area);
    if (distance < 0)
      area_ = owned(GEOSBuffer_r(handle(), area_.get(), distance, kSegmentsInQuarter), GEOSGeom_destroy_r);
    prepared_ = owned(GEOSPrepare_r(handle(), area_.get()), GEOSPreparedGeom_destroy_r);
    distance_ = distance;
  }

  bool reaches(Shape shape) override {
    const auto geometry = read(shape);
    if (GEOSisEmpty_r(handle(), geometry.get()) == 1) return false;
    const char answer = distance_ > 0
                            ? GEOSPreparedDistanceWithin_r(handle(), prepared_.get(), geometry.get(), distance_)
                            : GEOSPreparedIntersects_r(handle(), prepared_.get(), geometry.get());
    if (answer > 1) throw std::invalid_argument(message_);
    return answer == 1;
  }

  std::string wkb(Shape shape) override {
    std::size_t size = 0;
    const auto bytes =
        owned<void>(GEOSWKBWriter_write_r(handle(), wkb_writer_.get(), read(shape).get(), &size), GEOSFree_r);
    return {static_cast<const char*>(bytes.get()), size};
  }

  std::string wkt(Shape shape) override {
    const auto text = owned<void>(GEOSWKTWriter_write_r(handle(), wkt_writer_.get(), read(shape).get()), GEOSFree_r);
    return static_cast<const char*>(text.get());
  }

 private:
  template <class T>
  struct Destroy {
    GEOSContextHandle_t handle;
    void (*destroy)(GEOSContextHandle_t, T*);

    void operator()(T* object) const { destroy(handle, object); }
  };
  template <class T>
  using Owned = std::unique_ptr<T, Destroy<T>>;

  [[nodiscard]] GEOSContextHandle_t handle() const { return handle_.get(); }

  template <class T>
  Owned<T> owned(T* object, void (*destroy)(GEOSContextHandle_t, T*)) const {
    if (object == nullptr) throw std::invalid_argument(message_);
    return {object, {handle(), destroy}};
  }

  Owned<GEOSGeometry> read(Shape shape) {
    if (shape.form == Form::Wkb) {
      const auto* bytes = reinterpret_cast<const unsigned char*>(shape.bytes.data());
      return owned(GEOSWKBReader_read_r(handle(), wkb_reader_.get(), bytes, shape.bytes.size()), GEOSGeom_destroy_r);
    }
    text_ = shape.bytes;
    return owned(shape.form == Form::Wkt
                     ? GEOSWKTReader_read_r(handle(), wkt_reader_.get(), text_.c_str())
                     : GEOSGeoJSONReader_readGeometry_r(handle(), json_reader_.get(), text_.c_str()),
                 GEOSGeom_destroy_r);
  }

  std::string message_;
  std::unique_ptr<GEOSContextHandle_HS, void (*)(GEOSContextHandle_t)> handle_{GEOS_init_r(), GEOS_finish_r};
  Owned<GEOSWKTReader> wkt_reader_ = owned(GEOSWKTReader_create_r(handle()), GEOSWKTReader_destroy_r);
  Owned<GEOSWKBReader> wkb_reader_ = owned(GEOSWKBReader_create_r(handle()), GEOSWKBReader_destroy_r);
  Owned<GEOSGeoJSONReader> json_reader_ = owned(GEOSGeoJSONReader_create_r(handle()), GEOSGeoJSONReader_destroy_r);
  Owned<GEOSWKTWriter> wkt_writer_ = owned(GEOSWKTWriter_create_r(handle()), GEOSWKTWriter_destroy_r);
  Owned<GEOSWKBWriter> wkb_writer_ = owned(GEOSWKBWriter_create_r(handle()), GEOSWKBWriter_destroy_r);
  Owned<GEOSGeometry> area_{nullptr, {}};
  Owned<const GEOSPreparedGeometry> prepared_{nullptr, {}};
  double distance_ = 0;
  std::string text_;
};

std::unique_ptr<Geos> open() { return std::make_unique<Context>(); }

}  // namespace

extern "C" STIPULE_API const stipule::GeosModule stipule_geos_module = {open};
