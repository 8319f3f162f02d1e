// Prunes a GeoParquet file's row groups by the bounding boxes in its footer.
#include "base/json.hpp"
#include "base/strings.hpp"
#include "duckdb/functions/geometry_sql.hpp"

namespace stipule::db {
namespace {

using nlohmann::json;

constexpr std::size_t kMaxScans = 16;

struct RowRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

json geo_metadata(const Session& session, const std::string& file, const std::string& column) {
  const auto found = session.run(fmt::format("SELECT value FROM parquet_kv_metadata({}) WHERE key = 'geo'", file));
  const json whole = json::parse(found.empty() ? "" : found[0][0].text(), nullptr, false);
  const auto pointer = json::json_pointer("/columns") / column;
  return whole.contains(pointer) && whole.at(pointer).is_object() ? whole.at(pointer) : json::object();
}

bool is_disjoint(const json& bounds, const geo::BoundingBox& filter) {
  if (!bounds.is_array() || (bounds.size() != 4 && bounds.size() != 6)) return false;
  if (!std::ranges::all_of(bounds, [](const json& each) { return each.is_number(); })) return false;
  const std::size_t half = bounds.size() / 2;
  const geo::BoundingBox box{bounds[0], bounds[1], bounds[half], bounds[half + 1]};
  // A box that crosses the antimeridian has its ends the other way round.
  return !box.is_empty() && !box.intersects(filter);
}

// SQL for one side of a row group's box: from Parquet's own statistics, or else from those of a column of boxes.
std::string side_sql(const json& metadata, const std::string& column, const std::string& side) {
  const bool is_min = side.ends_with("min");
  const auto pointer = json::json_pointer("/covering/bbox") / side;
  const json path = metadata.contains(pointer) ? metadata.at(pointer) : json();
  const bool is_covered = path.is_array() && path.size() == 2 && path[0].is_string() && path[1].is_string();
  const std::string covering = is_covered ? path[0].get<std::string>() + ", " + path[1].get<std::string>() : "";
  // The covering statistics may be 32-bit floats, whose text is inexact, so the box is widened.
  return fmt::format(
      "coalesce(any_value(geo_bbox.{0}) FILTER (path_in_schema = {1}), any_value(TRY_CAST({2} AS DOUBLE) {3} "
      "abs(TRY_CAST({2} AS DOUBLE)) * 1e-6) FILTER (path_in_schema = {4})) AS {0}",
      side, sql_text(column), is_min ? "stats_min_value" : "stats_max_value", is_min ? '-' : '+', sql_text(covering));
}

// The ranges of rows that may meet the box. Empty if that is the whole file.
std::optional<std::vector<RowRange>> candidate_rows(const Session& session, const std::string& file,
                                                    const SpatialFilter& filter) {
  const json metadata = geo_metadata(session, file, filter.column);
  if (is_disjoint(metadata.value("bbox", json()), filter.box)) return std::vector<RowRange>();
  std::vector<std::string> sides;
  for (const char* side : {"xmin", "ymin", "xmax", "ymax"}) sides.push_back(side_sql(metadata, filter.column, side));
  const auto groups = session.run(fmt::format(
      "SELECT size, CAST(coalesce(xmin <= xmax AND ymin <= ymax AND (xmax < '{}'::DOUBLE OR ymax < '{}'::DOUBLE OR "
      "xmin > '{}'::DOUBLE OR ymin > '{}'::DOUBLE), false) AS BIGINT) FROM (SELECT row_group_id, "
      "any_value(row_group_num_rows) AS size, {} FROM parquet_metadata({}) GROUP BY 1) ORDER BY row_group_id",
      filter.box.min_x, filter.box.min_y, filter.box.max_x, filter.box.max_y, fmt::join(sides, ", "), file));
  std::vector<RowRange> ranges;
  std::int64_t end = 0;
  for (const auto& group : groups) {
    const std::int64_t begin = std::exchange(end, end + group[0].integer());
    if (group[1].integer() != 0) continue;
    if (ranges.empty() || (ranges.back().end < begin && ranges.size() < kMaxScans)) ranges.push_back({begin});
    ranges.back().end = end;
  }
  if (ranges.size() == 1 && ranges[0].begin == 0 && ranges[0].end == end) return std::nullopt;
  return ranges;
}

}  // namespace

std::string parquet_table_near(const Session& session, const base::Path& path, const SpatialFilter& filter) {
  std::string table = parquet_table(session, path);
  if (!table.starts_with("read_parquet(")) return table;
  for (const TypedColumn& column : columns_of(session, "FROM " + table)) {
    // A column of this name would shadow the row number.
    if (base::lower(column.name) == "file_row_number") return table;
  }
  const auto ranges = candidate_rows(session, sql_path(path), filter);
  if (!ranges) return table;
  std::string sql = fmt::format("FROM {} WHERE false", table);
  for (const RowRange& range : *ranges)
    sql += fmt::format(" UNION ALL FROM {} WHERE file_row_number BETWEEN {} AND {}", table, range.begin, range.end - 1);
  return "(" + sql + ")";
}

}  // namespace stipule::db
