// What a Frame is: a way to write one query in any session.
#pragma once

#include <mutex>

#include <stipule/frame.hpp>

#include "datapackage/source/table_reader.hpp"
#include "duckdb/functions/geometry.hpp"

namespace stipule {
namespace datapackage {

using Columns = std::vector<db::TypedColumn>;
using FramePtr = std::shared_ptr<const Frame::State>;
using OverlayPtr = std::shared_ptr<const Overlay>;

// A table as its files have it, with each cell's text and each row's line.
struct Stored {
  std::shared_ptr<const Model> model;
  Resource resource;
};

// Some of a table's columns. The others are not parsed, and so cannot stop the work.
struct Reading {
  Names columns;
  bool forgives = false;           // A cell that does not parse is then null.
  std::optional<db::Wanted> near;  // Other rows may be left out.
};

}  // namespace datapackage

class Frame::State : public std::enable_shared_from_this<State> {
 public:
  explicit State(std::shared_ptr<datapackage::Backend> home) : home_(std::move(home)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  virtual ~State() = default;

  // These two give a whole query. The session's owner must keep this alive.
  [[nodiscard]] virtual std::string sql(const db::Session& session, const Control& control) const = 0;
  [[nodiscard]] virtual std::string part_sql(const db::Session& session, const datapackage::Reading& reading,
                                             const Control& control) const;
  [[nodiscard]] virtual std::int64_t count(const Control& control) const;
  // Empty if its rows are worked out.
  [[nodiscard]] virtual std::optional<datapackage::Stored> stored(const Control& control) const;
  // Whether its rows are those of a CSV or JSON table, whose spelling is worth keeping.
  [[nodiscard]] virtual bool is_text() const { return false; }
  // Its rows as they are now, each with a position that will not change. Rows that are worked out are held in memory.
  [[nodiscard]] virtual datapackage::OverlayPtr overlay(const Control& control) const;

  [[nodiscard]] const datapackage::Columns& columns(const Control& control) const;
  [[nodiscard]] datapackage::Names names(const Control& control) const;
  // Throws unless it has a column of exactly this name.
  [[nodiscard]] std::size_t column_named(const std::string& name, const Control& control) const;
  [[nodiscard]] const std::shared_ptr<datapackage::Backend>& home() const { return home_; }
  // One that keeps this alive.
  [[nodiscard]] db::Session session(const Control& control) const;

  // The frame that has its rows now: itself, unless its files have been written over.
  [[nodiscard]] datapackage::FramePtr current() const;
  void hand_over_to(datapackage::FramePtr successor) const;

 private:
  std::shared_ptr<datapackage::Backend> home_;
  mutable std::mutex mutex_;
  mutable datapackage::Columns columns_;
  mutable datapackage::FramePtr successor_;
};

namespace datapackage {

using WriteSql = std::function<std::string(const db::Session&, const Control&)>;

std::shared_ptr<Backend> common_home();
// `is_fixed` says that it gives the same rows in the same order each time.
FramePtr derived(std::shared_ptr<Backend> home, WriteSql write, bool is_fixed = false);
// `SELECT` and these columns of a table with the alias `t`.
std::string select_list(const Names& columns);

// stored_frame.cpp.
FramePtr stored_frame(Stored table);
FramePtr stored_frame(Stored table, std::vector<TableColumn> typed);
// Any frame, as a table whose cells can be read as text.
Stored as_stored(const FramePtr& frame, const Control& control);

// digest.cpp: equal for tables of the same columns and values in the same order, whatever their format.
std::string digest_of(const Stored& table, const Control& control);

}  // namespace datapackage
}  // namespace stipule
