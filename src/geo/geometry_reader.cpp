#include "geo/geometry_reader.hpp"

#include <cmath>

#include <openssl/evp.h>

#include "base/json.hpp"
#include "base/plugins/loader.hpp"
#include "base/strings.hpp"
#include "text/parse_value.hpp"

namespace stipule::geo {
namespace {

using enum Geos::Form;

// GEOS reads by recursion.
void check_depth(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\0') throw std::invalid_argument("it holds a zero byte");
    in_string = in_string != (text[i] == '"');
    if (in_string && text[i] == '\\') ++i;
    if (in_string) continue;
    depth += (base::is_any_of(text[i], '(', '[', '{') ? 1 : 0) - (base::is_any_of(text[i], ')', ']', '}') ? 1 : 0);
    if (depth > kDeepestShape)
      throw std::invalid_argument(fmt::format("it is past the limit of {} levels", kDeepestShape));
  }
}

std::string from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  const auto padding = static_cast<int>(text.size() - text.find_last_not_of('=') - 1);
  bytes.resize(static_cast<std::size_t>(std::max(size - padding, 0)));
  return bytes;
}

template <class Work>
auto naming(Cell cell, const Work& work) {
  try {
    return work();
  } catch (const std::invalid_argument& fault) {
    const std::string shown = cell.is_bytes ? base::hex(cell.content.substr(0, 64)) : std::string(cell.content);
    fail_invalid("`{}` is no geometry: {}", base::excerpt(shown), base::printable(base::trim(fault.what())));
  }
}

}  // namespace

Area Area::of_box(const Box& box) {
  if (!std::isfinite(box.min_x + box.min_y + box.max_x + box.max_y) || box.is_empty())
    fail_invalid("a bounding box is four finite numbers: the least x and y, then the greatest x and y");
  const bool is_flat = box.min_x == box.max_x || box.min_y == box.max_y;
  const bool is_point = box.min_x == box.max_x && box.min_y == box.max_y;
  const std::string_view flat = is_point ? "POINT ({0} {1})" : "LINESTRING ({0} {1}, {2} {3})";
  const std::string_view form = is_flat ? flat : "POLYGON (({0} {1}, {2} {1}, {2} {3}, {0} {3}, {0} {1}))";
  return {box, true, Shapes().wkb({fmt::format(fmt::runtime(form), box.min_x, box.min_y, box.max_x, box.max_y)})};
}

Area Area::around(std::string_view shape, double distance) {
  if (!std::isfinite(distance)) fail_invalid("a distance must be a finite number");
  Area area{.wkb = Shapes().wkb({shape}), .distance = distance};
  const auto facts = inspect_wkb(area.wkb);
  if (!facts) fail_invalid("`{}` is curved; give an area with straight sides", base::excerpt(shape));
  // A little more, so that rounding leaves nothing out.
  const double reach = std::max(distance, 0.0) * (1 + 1e-9);
  const Box& box = facts->box;
  area.box = {box.min_x - reach, box.min_y - reach, box.max_x + reach, box.max_y + reach};
  return area;
}

Geos& Shapes::geos() {
  static const auto* const module = static_cast<const GeosModule*>(base::load_module("geos"));
  if (geos_) return *geos_;
  geos_ = module->open();
  if (area_) geos_->prepare({Wkb, area_->wkb}, area_->distance);
  return *geos_;
}

Shapes::Read Shapes::point(double x, double y) {
  const std::array<double, 2> position = {x, y};
  bytes_.assign("\1\1\0\0\0", 5).append(reinterpret_cast<const char*>(position.data()), sizeof position);
  Box box;
  box.add(x, y);
  return {{Wkb, bytes_}, box};
}

Shapes::Read Shapes::read_json(std::string_view text) {
  const auto json = nlohmann::json::parse(text, nullptr, false);
  const auto number = [&](std::size_t index, const char* key) {
    const nlohmann::json value = json.is_array() ? json[index] : json.value(key, nlohmann::json());
    return text::parse_double(value.is_string() ? value.get<std::string>() : value.dump());
  };
  if (json.is_structured() && json.size() == 2) {
    const auto x = number(0, "lon");
    const auto y = number(1, "lat");
    if (x && y) return point(*x, *y);
  }
  const bool is_unplaced = json.is_object() && json.contains("geometry") && json.at("geometry").is_null();
  return is_unplaced ? Read{{Wkt, "GEOMETRYCOLLECTION EMPTY"}} : Read{{GeoJson, text}};
}

Shapes::Read Shapes::read(Cell cell) {
  if (cell.is_bytes) {
    const auto facts = inspect_wkb(cell.content);
    if (!facts) throw std::invalid_argument("it is not the WKB of points, lines or polygons");
    return {{Wkb, cell.content}, facts->box};
  }
  std::string_view text = base::trim(cell.content.substr(cell.content.starts_with("\xef\xbb\xbf") ? 3 : 0));
  if (const auto box = wkt_envelope(text)) return {{Wkt, text}, box};
  check_depth(text);
  if (text.starts_with('{') || text.starts_with('[')) return read_json(text);
  if (const std::size_t comma = text.find(','); comma != std::string_view::npos) {
    const auto x = text::parse_double(base::trim(text.substr(0, comma)));
    const auto y = text::parse_double(base::trim(text.substr(comma + 1)));
    if (x && y) return point(*x, *y);
  }
  if (text.starts_with('0') || text.starts_with('A')) {
    bytes_ = text.starts_with('A') ? from_base64(text) : base::unhex(base::lower(text)).value_or("");
    return read({bytes_, true});
  }
  if (text.starts_with("SRID=")) text.remove_prefix(text.find(';') + 1);
  return {{Wkt, text}};
}

bool Shapes::reaches(const Read& read) {
  if (read.box && !area_->box.meets(*read.box)) return false;
  return (read.box && area_->is_box && area_->box.holds(*read.box)) || geos().reaches(read.shape);
}

bool Shapes::is_in_area(Cell cell) {
  return naming(cell, [&] { return reaches(read(cell)); });
}

bool Shapes::is_in_area(double x, double y) {
  return naming({}, [&] { return reaches(point(x, y)); });
}

std::string Shapes::wkb(Cell cell) {
  return naming(cell, [&] { return geos().wkb(read(cell).shape); });
}

std::string Shapes::wkt(Cell cell) {
  return naming(cell, [&] { return geos().wkt(read(cell).shape); });
}

}  // namespace stipule::geo
