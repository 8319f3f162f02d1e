#include "duckdb/parquet/parquet_schema.hpp"

#include <sstream>

#include "base/json.hpp"
#include "base/strings.hpp"
#include "cel/expr_tree.hpp"
#include "duckdb/arrow_plugin.hpp"
#include "duckdb/parquet/parquet_footer.hpp"
#include "duckdb/parquet/parquet_rewrite.hpp"

namespace stipule::db {
namespace {

using base::Json;
using duckdb_parquet::ConvertedType;
using duckdb_parquet::FileMetaData;
using duckdb_parquet::SchemaElement;
using duckdb_parquet::Type;

constexpr const char* kGeoKey = "geo";

// Null unless the file has GeoParquet metadata. DuckDB's reader has refused any whose columns are not objects.
Json geo_of(const ParquetSchema& schema) {
  const auto found = schema.metadata.find(kGeoKey);
  const Json geo = found == schema.metadata.end() ? Json() : Json::parse(found->second, nullptr, false);
  return geo.contains("columns") && geo.at("columns").is_object() ? geo : Json();
}

// The GeoParquet metadata, without the statistics of one file's rows.
Json geo_without_statistics(const ParquetSchema& schema) {
  Json geo = geo_of(schema);
  if (geo.is_null()) return geo;
  for (Json& column : geo.at("columns")) {
    column.erase("bbox");
    column.erase("geometry_types");
  }
  return geo;
}

// A `RangeIndex` has the length of one file, and pandas ignores one that does not fit. It takes categories from the
// rows, whatever their stated number.
std::string pandas_without_counts(const std::string& text) {
  Json pandas = Json::parse(text, nullptr, false);
  if (!pandas.contains("index_columns") || !pandas.at("index_columns").is_array()) return text;
  std::erase_if(pandas.at("index_columns").get_ref<Json::array_t&>(),
                [](const Json& each) { return each.is_object(); });
  for (Json& column : pandas["columns"]) {
    if (column.contains("metadata") && column.at("metadata").is_object()) column.at("metadata").erase("num_categories");
  }
  return base::compact_json(pandas);
}

// The metadata that does not depend on which rows the file has. The Arrow schema is compared column by column instead.
std::map<std::string, std::string> comparable_metadata(const ParquetSchema& schema) {
  std::map<std::string, std::string> metadata = schema.metadata;
  for (const char* key : {kContractHashKey, kContractKey, kDurationsKey, kArrowSchemaKey}) metadata.erase(key);
  if (const Json geo = geo_without_statistics(schema); !geo.is_null()) metadata[kGeoKey] = base::compact_json(geo);
  if (metadata.contains(kPandasKey)) metadata[kPandasKey] = pandas_without_counts(metadata[kPandasKey]);
  return metadata;
}

// Whether the engine stores a new column of its SQL type in just this way, a decimal's encoding aside.
bool is_default_encoding(const SchemaElement& leaf) {
  if (leaf.logicalType.__isset.TIMESTAMP) return leaf.logicalType.TIMESTAMP.isAdjustedToUTC && time_digits(leaf) == 6;
  if (leaf.logicalType.__isset.TIME) return time_digits(leaf) == 6;
  if (leaf.logicalType.__isset.UUID) return true;
  if (leaf.__isset.converted_type) {
    if (leaf.converted_type == ConvertedType::DECIMAL) return true;
    if (leaf.converted_type == ConvertedType::UTF8) return leaf.type == Type::BYTE_ARRAY;
    return leaf.converted_type == ConvertedType::DATE ||
           (leaf.converted_type >= ConvertedType::UINT_8 && leaf.converted_type <= ConvertedType::INT_64);
  }
  return !leaf.__isset.logicalType && !base::is_any_of(leaf.type, Type::INT96, Type::FIXED_LEN_BYTE_ARRAY);
}

std::string leaf_text(const ParquetColumn& column) {
  std::ostringstream text;
  if (column.leaf && !is_default_encoding(*column.leaf)) text << *column.leaf;
  return text.str();
}

// Empty for a column that the engine would write in the same way by itself.
std::string non_default_properties(const ParquetColumn& column) {
  std::string text = leaf_text(column) + column.arrow_field;
  if (column.is_required) text += " required";
  if (column.field_id) text += fmt::format(" id {}", *column.field_id);
  for (const ParquetColumn& child : column.children) text += non_default_properties(child);
  return text.empty() ? text : fmt::format("{}({})", base::json_string(column.stored_name), text);
}

bool merge_column(ParquetColumn& column, const ParquetColumn& other) {
  if (leaf_text(column) != leaf_text(other) || column.children.size() != other.children.size()) return false;
  column.is_required = column.is_required && other.is_required;
  if (column.field_id != other.field_id) column.field_id.reset();
  for (std::size_t i = 0; i < column.children.size(); ++i) {
    if (!merge_column(column.children[i], other.children[i])) return false;
  }
  return true;
}

bool holds_geometry(const ParquetColumn& column) {
  return (column.leaf && (column.leaf->logicalType.__isset.GEOMETRY || column.leaf->logicalType.__isset.GEOGRAPHY)) ||
         std::ranges::any_of(column.children, holds_geometry);
}

std::vector<duckdb_parquet::GeospatialStatistics*> geometry_statistics(FileMetaData& footer,
                                                                       const std::string& column) {
  std::vector<duckdb_parquet::GeospatialStatistics*> found;
  for (auto& group : footer.row_groups) {
    for (auto& chunk : group.columns) {
      if (chunk.meta_data.__isset.geospatial_statistics && chunk.meta_data.path_in_schema.at(0) == column)
        found.push_back(&chunk.meta_data.geospatial_statistics);
    }
  }
  return found;
}

void add_geometry_type(Json& types, int wkb_code) {
  static constexpr std::array kNames = {"Point",           "LineString",   "Polygon",           "MultiPoint",
                                        "MultiLineString", "MultiPolygon", "GeometryCollection"};
  static constexpr std::array kDimensions = {"", " Z", " M", " ZM"};
  const std::string name = std::string(kNames.at((wkb_code % 1000) - 1)) + kDimensions.at(wkb_code / 1000);
  // An empty list says that the types are not known.
  if (!types.empty() && !base::contains(types, Json(name))) types.push_back(name);
}

// The old box could show where an erased row lay, so it is measured again, or left out if it cannot be.
void refresh_statistics(Json& column, const std::vector<duckdb_parquet::GeospatialStatistics*>& groups) {
  const std::size_t dimensions = column.value("bbox", Json()).size() / 2;
  column.erase("bbox");
  std::vector<double> least(3, HUGE_VAL);
  std::vector<double> greatest(3, -HUGE_VAL);
  for (const auto* group : groups) {
    for (const int code : group->geospatial_types) add_geometry_type(column["geometry_types"], code);
    if (!group->__isset.bbox) continue;
    const duckdb_parquet::BoundingBox& box = group->bbox;
    least = {std::min(least[0], box.xmin), std::min(least[1], box.ymin),
             box.__isset.zmin ? std::min(least[2], box.zmin) : least[2]};
    greatest = {std::max(greatest[0], box.xmax), std::max(greatest[1], box.ymax),
                box.__isset.zmax ? std::max(greatest[2], box.zmax) : greatest[2]};
  }
  if (dimensions == 0 || least[0] > greatest[0]) return;
  const std::ptrdiff_t sides = dimensions > 2 && least[2] <= greatest[2] ? 3 : 2;
  least.resize(static_cast<std::size_t>(sides));
  least.insert(least.end(), greatest.begin(), greatest.begin() + sides);
  column["bbox"] = least;
}

// DuckDB measures the vertices, and an edge on a sphere may leave their box.
void drop_planar_boxes(const ParquetSchema& schema, const Json& geo, FileMetaData& footer) {
  for (const ParquetColumn& column : schema.columns) {
    const Json edges =
        geo.is_null() ? Json() : geo.at("columns").value(column.name, Json::object()).value("edges", Json());
    const bool is_geography = column.leaf && column.leaf->logicalType.__isset.GEOGRAPHY;
    if (!is_geography && (edges.is_null() || edges == "planar")) continue;
    for (auto* group : geometry_statistics(footer, column.stored_name)) group->__isset.bbox = false;
  }
}

}  // namespace

std::optional<int> time_digits(const SchemaElement& leaf) {
  const auto& logical = leaf.logicalType;
  if (logical.__isset.TIMESTAMP || logical.__isset.TIME) {
    const auto& unit = (logical.__isset.TIME ? logical.TIME.unit : logical.TIMESTAMP.unit).__isset;
    if (unit.MILLIS) return 3;
    return unit.MICROS ? 6 : 9;
  }
  if (!leaf.__isset.converted_type) return std::nullopt;
  if (base::is_any_of(leaf.converted_type, ConvertedType::TIME_MILLIS, ConvertedType::TIMESTAMP_MILLIS)) return 3;
  if (base::is_any_of(leaf.converted_type, ConvertedType::TIME_MICROS, ConvertedType::TIMESTAMP_MICROS)) return 6;
  return std::nullopt;
}

std::string merge_key(const ParquetSchema& schema) {
  std::string key;
  for (const auto& [name, value] : comparable_metadata(schema))
    key += fmt::format("{}:{}{}:{}", name.size(), name, value.size(), value);
  for (const ParquetColumn& column : schema.columns) {
    if (!cel::is_stored_name(column.name)) key += non_default_properties(column);
  }
  return key;
}

bool has_column(const ParquetSchema& schema, const std::string& name) {
  return base::find_by(schema.columns, &ParquetColumn::name, name) != nullptr;
}

void ParquetSchema::keep_columns(const std::vector<std::string>& names) {
  std::erase_if(columns, [&](const ParquetColumn& column) { return !base::contains(names, column.name); });
  Json geo = geo_of(*this);
  if (geo.is_null()) return;
  Json kept = Json::object();
  for (const auto& [name, column] : geo.at("columns").items()) {
    if (!base::contains(names, name)) continue;
    Json& entry = kept[name] = column;
    const Json::json_pointer covering("/covering/bbox/xmin/0");
    if (entry.contains(covering) && !base::contains(Json(names), entry.at(covering))) entry.erase("covering");
  }
  metadata.erase(kGeoKey);
  if (kept.empty()) return;
  if (const Json primary = geo.value("primary_column", Json());
      !primary.is_string() || !kept.contains(primary.get<std::string>()))
    geo["primary_column"] = kept.begin().key();
  geo["columns"] = kept;
  metadata[kGeoKey] = base::compact_json(geo);
}

void ParquetSchema::drop_coverings() {
  Json geo = geo_of(*this);
  if (geo.is_null()) return;
  for (Json& column : geo.at("columns")) column.erase("covering");
  metadata[kGeoKey] = base::compact_json(geo);
}

std::optional<std::string> ParquetSchema::merge(const ParquetSchema& other) {
  const Json geo = geo_without_statistics(*this);
  const Json other_geo = geo_without_statistics(other);
  for (ParquetColumn& column : columns) {
    const auto geometry = Json::json_pointer("/columns") / column.name;
    const auto entry_in = [&](const Json& of) {
      return of.contains(geometry) ? nlohmann::json(of.at(geometry)) : nullptr;
    };
    const ParquetColumn* same = base::find_by(other.columns, &ParquetColumn::name, column.name);
    if (same == nullptr || entry_in(geo) != entry_in(other_geo) || !merge_column(column, *same)) return column.name;
    if (column.arrow_field != same->arrow_field) metadata.erase(kArrowSchemaKey);
  }
  const auto others = comparable_metadata(other);
  for (const auto& [key, value] : comparable_metadata(*this)) {
    const auto found = others.find(key);
    if (key != kGeoKey && (found == others.end() || found->second != value)) metadata.erase(key);
  }
  return std::nullopt;
}

bool ParquetSchema::has_geometry() const {
  return metadata.contains(kGeoKey) || std::ranges::any_of(columns, holds_geometry);
}

void ParquetSchema::restore_metadata(ClientContext& context, const NameList& names, const LogicalTypes& types,
                                     FileMetaData& footer) const {
  std::map<std::string, std::string> all = metadata;
  Json geo = geo_of(*this);
  drop_planar_boxes(*this, geo, footer);
  if (!geo.is_null()) {
    for (const auto& [name, column] : geo.at("columns").items())
      refresh_statistics(column, geometry_statistics(footer, name));
    all[kGeoKey] = base::compact_json(geo);
  }
  for (const duckdb_parquet::KeyValue& entry : footer.key_value_metadata) all[entry.key] = entry.value;
  // Arrow ignores a schema that lacks a column, and takes the metadata from the copy inside the schema.
  if (auto arrow = all.extract(kArrowSchemaKey)) {
    std::vector<std::optional<int>> positions;
    positions.reserve(names.size());
    for (const std::string& name : names) {
      const ParquetColumn* column = base::find_by(columns, &ParquetColumn::name, name);
      positions.push_back(column != nullptr ? column->arrow_position : std::nullopt);
    }
    ArrowSchema written{};
    auto properties = context.GetClientProperties();
    duckdb::ArrowConverter::ToArrowSchema(&written, types, names, properties);
    all[kArrowSchemaKey] = rewrite_arrow_schema(arrow.mapped(), written, positions, all);
  }
  footer.key_value_metadata.clear();
  for (const auto& [key, value] : all) {
    duckdb_parquet::KeyValue& entry = footer.key_value_metadata.emplace_back();
    entry.__set_key(key);
    entry.__set_value(value);
  }
  footer.__isset.key_value_metadata = !all.empty();
}

}  // namespace stipule::db
