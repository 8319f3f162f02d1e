// What a GeoParquet file's footer says of where its shapes lie.
#include "base/json.hpp"
#include "base/strings.hpp"
#include "duckdb/functions/geometry_sql.hpp"

namespace stipule::db {
namespace {

using nlohmann::json;

constexpr std::size_t kMostScans = 16;

struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

json described(const Session& session, const std::string& file, const std::string& column) {
  const auto found = session.run(fmt::format("SELECT value FROM parquet_kv_metadata({}) WHERE key = 'geo'", file));
  const json whole = json::parse(found.empty() ? "" : found[0][0].text(), nullptr, false);
  const auto place = json::json_pointer("/columns") / column;
  return whole.contains(place) && whole.at(place).is_object() ? whole.at(place) : json::object();
}

bool lies_elsewhere(const json& bounds, const geo::Box& wanted) {
  if (!bounds.is_array() || (bounds.size() != 4 && bounds.size() != 6)) return false;
  if (!std::ranges::all_of(bounds, [](const json& each) { return each.is_number(); })) return false;
  const std::size_t half = bounds.size() / 2;
  const geo::Box box{bounds[0], bounds[1], bounds[half], bounds[half + 1]};
  // One that crosses the antimeridian has its ends the other way round.
  return !box.is_empty() && !box.meets(wanted);
}

// SQL for one side of a row group's box: from Parquet's own statistics, or else from those of a column of boxes.
std::string side_sql(const json& about, const std::string& column, const std::string& side) {
  const bool is_least = side.ends_with("min");
  const auto place = json::json_pointer("/covering/bbox") / side;
  const json path = about.contains(place) ? about.at(place) : json();
  const bool is_covered = path.is_array() && path.size() == 2 && path[0].is_string() && path[1].is_string();
  const std::string covering = is_covered ? path[0].get<std::string>() + ", " + path[1].get<std::string>() : "";
  // Those may be single floats, which their text gives only nearly.
  return fmt::format(
      "coalesce(any_value(geo_bbox.{0}) FILTER (path_in_schema = {1}), any_value(TRY_CAST({2} AS DOUBLE) {3} "
      "abs(TRY_CAST({2} AS DOUBLE)) * 1e-6) FILTER (path_in_schema = {4})) AS {0}",
      side, sql_text(column), is_least ? "stats_min_value" : "stats_max_value", is_least ? '-' : '+',
      sql_text(covering));
}

// Empty if they all are.
std::optional<std::vector<Range>> wanted_rows(const Session& session, const std::string& file, const Wanted& wanted) {
  const json about = described(session, file, wanted.column);
  if (lies_elsewhere(about.value("bbox", json()), wanted.box)) return std::vector<Range>();
  std::vector<std::string> sides;
  for (const char* side : {"xmin", "ymin", "xmax", "ymax"}) sides.push_back(side_sql(about, wanted.column, side));
  const auto groups = session.run(fmt::format(
      "SELECT size, CAST(coalesce(xmin <= xmax AND ymin <= ymax AND (xmax < '{}'::DOUBLE OR ymax < '{}'::DOUBLE OR "
      "xmin > '{}'::DOUBLE OR ymin > '{}'::DOUBLE), false) AS BIGINT) FROM (SELECT row_group_id, "
      "any_value(row_group_num_rows) AS size, {} FROM parquet_metadata({}) GROUP BY 1) ORDER BY row_group_id",
      wanted.box.min_x, wanted.box.min_y, wanted.box.max_x, wanted.box.max_y, fmt::join(sides, ", "), file));
  std::vector<Range> ranges;
  std::int64_t end = 0;
  for (const auto& group : groups) {
    const std::int64_t begin = std::exchange(end, end + group[0].integer());
    if (group[1].integer() != 0) continue;
    if (ranges.empty() || (ranges.back().end < begin && ranges.size() < kMostScans)) ranges.push_back({begin});
    ranges.back().end = end;
  }
  if (ranges.size() == 1 && ranges[0].begin == 0 && ranges[0].end == end) return std::nullopt;
  return ranges;
}

}  // namespace

std::string parquet_table_near(const Session& session, const base::Path& path, const Wanted& wanted) {
  std::string table = parquet_table(session, path);
  if (!table.starts_with("read_parquet(")) return table;
  for (const TypedColumn& column : columns_of(session, "FROM " + table)) {
    // It would hide the rows' own numbers.
    if (base::lower(column.name) == "file_row_number") return table;
  }
  const auto ranges = wanted_rows(session, sql_path(path), wanted);
  if (!ranges) return table;
  std::string sql = fmt::format("FROM {} WHERE false", table);
  for (const Range& range : *ranges)
    sql += fmt::format(" UNION ALL FROM {} WHERE file_row_number BETWEEN {} AND {}", table, range.begin, range.end - 1);
  return "(" + sql + ")";
}

}  // namespace stipule::db
