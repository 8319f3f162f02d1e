#include "datapackage/validate/string_formats.hpp"

#include <map>

#include "base/strings.hpp"
#include "cel/kernels.hpp"

namespace stipule::datapackage {
namespace {

bool is_hex(char c) { return base::is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F'); }

bool is_uuid(std::string_view text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (base::is_any_of(i, 8U, 13U, 18U, 23U) ? text[i] != '-' : !is_hex(text[i])) return false;
  }
  return text.size() == 36;
}

bool is_uri(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos || !base::is_letter(text[0])) return false;
  const auto in_scheme = [](char c) {
    return base::is_letter(c) || base::is_digit(c) || base::is_any_of(c, '+', '-', '.');
  };
  const auto is_forbidden = [](char c) {
    return base::is_control(c) || base::contains(std::string_view(" <>\"\\^`{|}"), c);
  };
  return std::ranges::all_of(text.substr(0, colon), in_scheme) && std::ranges::none_of(text, is_forbidden);
}

bool is_base64(std::string_view text) {
  const std::size_t padding = text.size() - (text.find_last_not_of('=') + 1);
  const auto is_symbol = [](char c) { return base::is_letter(c) || base::is_digit(c) || c == '+' || c == '/'; };
  return text.size() % 4 == 0 && padding <= 2 && std::ranges::all_of(text.substr(0, text.size() - padding), is_symbol);
}

template <class Predicate>
bool is_list_of(const Json* value, const Predicate& predicate) {
  return value != nullptr && value->is_array() && std::all_of(value->begin(), value->end(), predicate);
}

// Checks positions that are nested `depth` lists deep. The innermost list needs `min_positions`, and if that is four it
// must be a closed ring.
bool are_coordinates(const Json& value, int depth, std::size_t min_positions) {
  if (depth == 0) return value.size() >= 2 && is_list_of(&value, [](const Json& each) { return each.is_number(); });
  const auto is_valid = [&](const Json& each) { return are_coordinates(each, depth - 1, min_positions); };
  if (!is_list_of(&value, is_valid)) return false;
  return depth > 1 || (value.size() >= min_positions && (min_positions < 4 || value.front() == value.back()));
}

bool is_geometry(const Json& value) {
  static const std::map<std::string, std::pair<int, std::size_t>> kNestingByType = {
      {"Point", {0, 0}},           {"MultiPoint", {1, 0}}, {"LineString", {1, 2}},
      {"MultiLineString", {2, 2}}, {"Polygon", {2, 4}},    {"MultiPolygon", {3, 4}}};
  const std::string type = text_member(value, "type");
  if (type == "GeometryCollection") return is_list_of(member(value, "geometries"), is_geometry);
  const auto nesting = kNestingByType.find(type);
  const Json* coordinates = member(value, "coordinates");
  return nesting != kNestingByType.end() && coordinates != nullptr && coordinates->is_array() &&
         (coordinates->empty() || are_coordinates(*coordinates, nesting->second.first, nesting->second.second));
}

bool is_feature(const Json& value) {
  const Json* geometry = member(value, "geometry");
  const Json* properties = member(value, "properties");
  return text_member(value, "type") == "Feature" && value.contains("geometry") &&
         (geometry == nullptr || is_geometry(*geometry)) && (properties == nullptr || properties->is_object());
}

}  // namespace

bool has_string_format(std::string_view text, std::string_view format) {
  if (format == "email") return cel::kernels::is_email(text);
  if (format == "uri") return is_uri(text);
  return format == "uuid" ? is_uuid(text) : is_base64(text);
}

bool is_geojson(const Json& value) {
  if (text_member(value, "type") == "FeatureCollection") return is_list_of(member(value, "features"), is_feature);
  return is_feature(value) || is_geometry(value);
}

bool is_topojson(const Json& value) {
  const Json* objects = member(value, "objects");
  return text_member(value, "type") == "Topology" && objects != nullptr && objects->is_object() &&
         is_list_of(member(value, "arcs"), [](const Json& arc) { return are_coordinates(arc, 1, 2); });
}

}  // namespace stipule::datapackage
