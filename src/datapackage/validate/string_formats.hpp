// Checks for the string formats, GeoJSON and TopoJSON that Table Schema names.
#pragma once

#include <string_view>

#include "datapackage/descriptor/json_text.hpp"

namespace stipule::datapackage {

// `format` is `email`, `uri`, `uuid` or `binary`.
bool has_string_format(std::string_view text, std::string_view format);
bool is_geojson(const Json& value);
bool is_topojson(const Json& value);

}  // namespace stipule::datapackage
