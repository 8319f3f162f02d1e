// A package's table as a Frame.
#include "base/strings.hpp"
#include "datapackage/frame/overlay.hpp"
#include "datapackage/frame/typed_scan.hpp"
#include "datapackage/infer/field_types.hpp"
#include "duckdb/scan/held_rows.hpp"

namespace stipule::datapackage {
namespace {

// SQL for a column whose own type already is its field's, or nothing if its cells must be parsed.
std::optional<std::string> as_it_is(const TableColumn& column, const std::string& value) {
  using enum FieldType;
  const Field& field = column.field;
  if (!column.declared || field.type == Any) return value;
  if (field.type == String && column.is_geometry) return value;
  if (field.type == String && field.format == "binary" && column.own_type == "binary") return value;
  const bool is_widened = field.type == Number && column.own_type == "integer";
  if ((name_of(field.type) != column.own_type && !is_widened) || (field.type == String && field.format != "default"))
    return std::nullopt;
  if (base::is_any_of(field.type, Integer, Number)) return fmt::format("CAST({} AS {})", value, usual_sql_type(field));
  if (field.type != String || field.missing_values.empty()) return value;
  Names missing;
  for (const std::string& text : field.missing_values) missing.push_back(db::sql_text(text));
  return fmt::format("CASE WHEN CAST({0} AS VARCHAR) IN ({1}) THEN NULL ELSE {0} END", value, fmt::join(missing, ", "));
}

class StoredFrame : public Frame::State {
 public:
  StoredFrame(Stored table, std::vector<TableColumn> typed)
      : State({table.model, &table.model->backend}),
        model_(std::move(table.model)),
        table_(std::move(table.resource)),
        typed_(std::move(typed)) {
    attach_databases(*model_, table_);
  }

  std::string sql(const db::Session& session, const Control& control) const override {
    if (!can_reach(session)) {
      return db::piped_query(session, columns(control), [this, stop = control.stop] {
        const db::Session own = State::session({.stop = stop});
        return db::rows_of(own, sql(own, {.stop = stop}));
      });
    }
    if (const auto direct = without_parsing(session, {}, control)) return *direct;
    return parsed_query(*model_, table_, typed(control), session, control);
  }

  std::string part_sql(const db::Session& session, const Reading& reading, const Control& control) const override {
    if (!can_reach(session)) return State::part_sql(session, reading, control);
    if (const auto direct = without_parsing(session, reading.near, control))
      return fmt::format("{} FROM ({}) AS t", select_list(reading.columns), *direct);
    const std::vector<TableColumn>& all = typed(control);
    std::vector<std::size_t> wanted;
    for (const std::string& name : reading.columns) {
      const TableColumn* found = base::find_by(all, &TableColumn::name, name);
      if (found == nullptr) fail_invalid("{} has several columns that could be {}", shown(table_.name), shown(name));
      wanted.push_back(static_cast<std::size_t>(found - all.data()));
    }
    return parsed_query(*model_, table_, all, session, control, {wanted, reading.forgives});
  }

  std::int64_t count(const Control& control) const override {
    if (has_own_types(table_) && table_.is_readable_table()) return State::count(control);
    TableScan scan(*model_, table_, control);
    return count_rows(*model_, scan);
  }

  std::optional<Stored> stored(const Control& /*control*/) const override { return Stored{model_, table_}; }
  bool is_text() const override { return !has_own_types(table_); }
  OverlayPtr overlay(const Control& control) const override { return Overlay::of(Stored{model_, table_}, control); }

 private:
  // A DuckDB file is attached to one database only.
  [[nodiscard]] bool can_reach(const db::Session& session) const {
    return table_.format != "duckdb" || !table_.is_readable_table() ||
           db::has_database(session, model_->store->database(table_.paths.at(0)));
  }

  // With no schema, finding the types takes a whole read.
  const std::vector<TableColumn>& typed(const Control& control) const {
    const std::scoped_lock lock(mutex_);
    Names notes;
    if (typed_.empty()) typed_ = typed_columns(*model_, table_, Spellings::Standard, control, notes);
    return typed_;
  }

  // This keeps exact types, and lets filters and projections reach the files.
  [[nodiscard]] std::optional<std::string> without_parsing(const db::Session& session,
                                                           const std::optional<db::Wanted>& near,
                                                           const Control& control) const {
    if (is_read_directly(table_)) return typed_query(*model_, table_, 0, session, near);
    if (!has_own_types(table_) || table_.has_unread_part) return std::nullopt;
    const std::vector<TableColumn>& all = typed(control);
    Names values;
    for (const TableColumn& column : all) {
      const auto value = as_it_is(column, fmt::format("#{}", values.size() + 1));
      if (!value) return std::nullopt;
      values.push_back(*value + " AS " + cel::quote_name(column.name));
    }
    const auto parts = united_parts(*model_, table_, session, near);
    if (!parts) return std::nullopt;
    return fmt::format("SELECT {} FROM ({})", fmt::join(values, ", "), *parts);
  }

  std::shared_ptr<const Model> model_;
  Resource table_;
  mutable std::mutex mutex_;
  mutable std::vector<TableColumn> typed_;
};

}  // namespace

FramePtr stored_frame(Stored table) { return stored_frame(std::move(table), {}); }

FramePtr stored_frame(Stored table, std::vector<TableColumn> typed) {
  return std::make_shared<StoredFrame>(std::move(table), std::move(typed));
}

Stored as_stored(const FramePtr& frame, const Control& control) {
  if (auto stored = frame->stored(control)) return *stored;
  const std::shared_ptr<const Model> model = load({}, {.frames = {{"table", Frame(frame)}}});
  return {model, model->resources.at(0)};
}

}  // namespace stipule::datapackage
