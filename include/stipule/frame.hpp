// Lazy tables outside any contract: a package's tables, rows in memory, and what is derived from them.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <stipule/options.hpp>
#include <stipule/reports.hpp>

namespace stipule {

// A box, or all that lies within `distance` of a shape. Coordinates are taken as they are: there is no projection.
struct Area {
  std::optional<std::array<double, 4>> bbox;  // The least x and y, then the greatest.
  std::string shape;                          // WKT or GeoJSON.
  double distance = 0;
};

// Immutable, so threads may share one. Its files are read each time that its rows are, and a cell that does not parse
// then stops the work. Deriving a frame reads nothing, except to find the types of columns that have no schema.
class STIPULE_API Frame {
 public:
  // Copies the rows, and releases the stream.
  static Frame from_arrow(ArrowArrayStream* stream, const Control& control = {});
  // One query in DuckDB's dialect, in which each of `tables` goes by its name. It is the host's own SQL, and is not
  // guarded: for anyone else's, use Package::query.
  static Frame from_sql(const std::string& sql, const std::map<std::string, Frame>& tables,
                        const Control& control = {});

  // Their `type` is DuckDB's.
  [[nodiscard]] std::vector<Column> columns(const Control& control = {}) const;
  [[nodiscard]] std::int64_t count(const Control& control = {}) const;
  [[nodiscard]] Rows rows(const Control& control = {}) const;

  // The rows for which a CEL condition over `row` is true.
  [[nodiscard]] Frame where(const std::string& condition, const Control& control = {}) const;
  [[nodiscard]] Frame select(const std::vector<std::string>& columns, const Control& control = {}) const;
  // Equal rows keep their order, and nulls come last.
  [[nodiscard]] Frame order_by(const std::vector<std::string>& columns, bool descending = false,
                               const Control& control = {}) const;
  [[nodiscard]] Frame limit(std::int64_t count, std::int64_t offset = 0) const;

  // The rows that touch the area. `columns` is one of shapes (WKT, WKB, GeoJSON or geopoints), or those of x and y.
  [[nodiscard]] Frame within(const Area& area, const std::vector<std::string>& columns,
                             const Control& control = {}) const;
  // A column that is bytes already, or text already, stays as it is.
  [[nodiscard]] Frame with_wkb(const std::string& column, const Control& control = {}) const;
  [[nodiscard]] Frame with_wkt(const std::string& column, const Control& control = {}) const;

  // These columns, in which a cell that does not parse is null, and then each row's position, as `number`.
  [[nodiscard]] Frame numbered(const std::vector<std::string>& columns, const std::string& number,
                               const Control& control = {}) const;
  // With its rows in an order that will not change, which an edit by position needs.
  [[nodiscard]] Frame pinned(const Control& control = {}) const;
  // SHA-256, equal for the same columns and values in the same order, whatever their format.
  [[nodiscard]] std::string digest(const Control& control = {}) const;
  // Says that its files have been written over, and which frame has its rows now, so that edits can still be undone.
  void hand_over_to(const Frame& successor) const;

  // Each replaces the file whole, or leaves it as it was. A DuckDB file keeps its other tables.
  void save_csv(const std::filesystem::path& path, const Control& control = {}) const;
  void save_parquet(const std::filesystem::path& path, const Control& control = {}) const;
  void save_duckdb(const std::filesystem::path& path, const std::string& table, const Control& control = {}) const;

  class State;
  explicit Frame(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  [[nodiscard]] const std::shared_ptr<const State>& state() const { return state_; }

 private:
  std::shared_ptr<const State> state_;
};

}  // namespace stipule
