// Geometry in SQL, and in GeoParquet files.
#pragma once

#include "duckdb/scan/typed_tables.hpp"
#include "geo/geometry_reader.hpp"

namespace stipule::db {

bool is_geometry_type(const std::string& sql_type);

// These give an expression over columns of a table with the alias `t`. An empty cell gives null.
std::string in_area_sql(const Session& session, const std::shared_ptr<const geo::SearchArea>& area,
                        const std::vector<TypedColumn>& shape_or_x_and_y);
std::string wkb_sql(const TypedColumn& column);
std::string wkt_sql(const TypedColumn& column);

// A query with the same rows, in which each column of nothing but WKB has the type that Parquet marks as geometry.
std::string with_geometry_types(const Session& session, const std::string& sql,
                                const std::vector<std::string>& skipped_columns = {});

// A hint that only geometries which meet this box are needed.
struct SpatialFilter {
  std::string column;
  geo::BoundingBox box;
};
// As `parquet_table`, without the row groups that the file's statistics show to lie outside the box.
std::string parquet_table_near(const Session& session, const base::Path& path, const SpatialFilter& filter);

}  // namespace stipule::db
