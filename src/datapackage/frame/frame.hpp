// The state behind a Frame: a lazy relation that can generate its SQL for any session.
#pragma once

#include <mutex>

#include <stipule/frame.hpp>

#include "datapackage/source/table_reader.hpp"
#include "duckdb/functions/geometry_sql.hpp"

namespace stipule {
namespace datapackage {

using SqlColumns = std::vector<db::TypedColumn>;
using FramePtr = std::shared_ptr<const Frame::State>;
using OverlayPtr = std::shared_ptr<const Overlay>;

// A table that is read from its source, so that each cell's text and each row's line are available.
struct StoredTable {
  std::shared_ptr<const PackageModel> model;
  Resource resource;
};

// The columns to read from a frame. Other columns are not parsed, so their errors cannot fail the query.
struct FrameProjection {
  Names columns;
  bool tolerates_errors = false;                    // If set, a cell that does not parse is null.
  std::optional<db::SpatialFilter> spatial_filter;  // A pruning hint: rows outside it may be left out.
};

}  // namespace datapackage

class Frame::State : public std::enable_shared_from_this<State> {
 public:
  explicit State(std::shared_ptr<datapackage::Backend> backend) : backend_(std::move(backend)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  virtual ~State() = default;

  // These two return a complete query. The session's owner must keep this frame alive.
  [[nodiscard]] virtual std::string sql(const db::Session& session, const Control& control) const = 0;
  [[nodiscard]] virtual std::string projected_sql(const db::Session& session,
                                                  const datapackage::FrameProjection& projection,
                                                  const Control& control) const;
  [[nodiscard]] virtual std::int64_t count(const Control& control) const;
  // Returns nothing if the rows are computed and not stored.
  [[nodiscard]] virtual std::optional<datapackage::StoredTable> stored(const Control& control) const;
  // Whether the rows come from a CSV or JSON table, whose cell text should be preserved.
  [[nodiscard]] virtual bool is_text() const { return false; }
  // Returns a snapshot in which each row has a stable position. Computed rows are materialized in memory.
  [[nodiscard]] virtual datapackage::OverlayPtr overlay(const Control& control) const;

  // The first call binds the query, which may read the table to infer its types. Later calls use the cached result.
  [[nodiscard]] const datapackage::SqlColumns& columns(const Control& control) const;
  [[nodiscard]] datapackage::Names names(const Control& control) const;
  // Returns the index of the column with exactly this name, or throws.
  [[nodiscard]] std::size_t column_named(const std::string& name, const Control& control) const;
  [[nodiscard]] const std::shared_ptr<datapackage::Backend>& backend() const { return backend_; }
  // Opens a session that keeps this frame alive.
  [[nodiscard]] db::Session session(const Control& control) const;

  // Returns the frame that holds these rows: this one, or its successor if its files have been overwritten.
  [[nodiscard]] datapackage::FramePtr current() const;
  void hand_over_to(datapackage::FramePtr successor) const;

 private:
  std::shared_ptr<datapackage::Backend> backend_;
  mutable std::mutex mutex_;
  mutable datapackage::SqlColumns columns_;
  mutable datapackage::FramePtr successor_;
};

namespace datapackage {

using SqlGenerator = std::function<std::string(const db::Session&, const Control&)>;

std::shared_ptr<Backend> shared_backend();
// `is_deterministic` promises that the query returns the same rows in the same order each time.
FramePtr derived_frame(std::shared_ptr<Backend> backend, SqlGenerator write, bool is_deterministic = false);
// Formats `SELECT t.a, t.b` for these columns.
std::string select_list(const Names& columns);

// These are defined in stored_frame.cpp.
FramePtr stored_frame(StoredTable table);
FramePtr stored_frame(StoredTable table, std::vector<TableColumn> typed);
// Wraps any frame as a table whose cells can be read as text.
StoredTable as_stored(const FramePtr& frame, const Control& control);

// Returns a hash that is equal for tables with the same columns and values in the same order, in any format.
std::string digest_of(const StoredTable& table, const Control& control);

}  // namespace datapackage
}  // namespace stipule
