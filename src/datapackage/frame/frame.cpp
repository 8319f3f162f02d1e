#include "datapackage/frame/frame.hpp"

#include "base/strings.hpp"
#include "datapackage/frame/overlay.hpp"
#include "datapackage/frame/selection.hpp"
#include "duckdb/scan/held_rows.hpp"

namespace stipule {
namespace datapackage {
namespace {

class Derived : public Frame::State {
 public:
  Derived(std::shared_ptr<Backend> home, WriteSql write, bool is_fixed)
      : State(std::move(home)), write_(std::move(write)), is_fixed_(is_fixed) {}

  std::string sql(const db::Session& session, const Control& control) const override {
    return write_(session, control);
  }
  OverlayPtr overlay(const Control& control) const override {
    return is_fixed_ ? Overlay::of(shared_from_this(), control) : State::overlay(control);
  }

 private:
  WriteSql write_;
  bool is_fixed_;
};

FramePtr held(std::shared_ptr<Backend> home, const std::shared_ptr<const db::HeldRows>& rows) {
  return derived(
      std::move(home), [rows](const db::Session& session, const Control&) { return db::held_query(session, rows); },
      true);
}

Frame followed_by(const FramePtr& frame, const std::string& clause) {
  return Frame(derived(frame->home(), [=](const db::Session& session, const Control& control) {
    return fmt::format("FROM ({}) AS t {}", frame->sql(session, control), clause);
  }));
}

}  // namespace

FramePtr derived(std::shared_ptr<Backend> home, WriteSql write, bool is_fixed) {
  return std::make_shared<Derived>(std::move(home), std::move(write), is_fixed);
}

// Frames that have no files share one database, for as long as any of them lasts.
std::shared_ptr<Backend> common_home() {
  static std::mutex mutex;
  static std::weak_ptr<Backend> known;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Backend> home = known.lock();
  if (!home) known = home = std::make_shared<Backend>(EngineOptions());
  return home;
}

std::string select_list(const Names& columns) {
  Names quoted;
  for (const std::string& name : columns) quoted.push_back("t." + cel::quote_name(name));
  return fmt::format("SELECT {}", fmt::join(quoted, ", "));
}

}  // namespace datapackage

std::string Frame::State::part_sql(const db::Session& session, const datapackage::Reading& reading,
                                   const Control& control) const {
  return fmt::format("{} FROM ({}) AS t", datapackage::select_list(reading.columns), sql(session, control));
}

std::optional<datapackage::Stored> Frame::State::stored(const Control& control) const {
  return is_text() ? datapackage::overlay_frame(overlay(control))->stored(control) : std::nullopt;
}

datapackage::OverlayPtr Frame::State::overlay(const Control& control) const {
  const db::Session opened = session(control);
  return datapackage::held(home_, db::hold_rows(opened, sql(opened, control)))->overlay(control);
}

datapackage::FramePtr Frame::State::current() const {
  const std::scoped_lock lock(mutex_);
  return successor_ ? successor_->current() : shared_from_this();
}

void Frame::State::hand_over_to(datapackage::FramePtr successor) const {
  if (successor->current() == current()) return;
  const std::scoped_lock lock(mutex_);
  successor_ = std::move(successor);
}

datapackage::Names Frame::State::names(const Control& control) const {
  return base::pluck(columns(control), &db::TypedColumn::name);
}

db::Session Frame::State::session(const Control& control) const {
  db::Session opened = home_->session(control);
  opened.keep_alive(shared_from_this());
  return opened;
}

const datapackage::Columns& Frame::State::columns(const Control& control) const {
  const std::scoped_lock lock(mutex_);
  if (columns_.empty()) {
    const db::Session opened = session({.stop = control.stop});
    columns_ = db::columns_of(opened, sql(opened, control));
  }
  return columns_;
}

std::size_t Frame::State::column_named(const std::string& name, const Control& control) const {
  const datapackage::Columns& all = columns(control);
  if (const auto* found = base::find_by(all, &db::TypedColumn::name, name))
    return static_cast<std::size_t>(found - all.data());
  fail_invalid("the table has no column {}{}", datapackage::shown(name),
               base::suggestion_clause(name, base::pluck(all, &db::TypedColumn::name)));
}

std::int64_t Frame::State::count(const Control& control) const {
  const db::Session opened = session(control);
  return opened.run(fmt::format("SELECT count(*) FROM ({})", sql(opened, control))).at(0).at(0).integer();
}

Frame Frame::from_arrow(ArrowArrayStream* stream, const Control& control) {
  const auto home = datapackage::common_home();
  return Frame(datapackage::held(home, db::hold_arrow(home->session(control), stream)));
}

Frame Frame::from_sql(const std::string& sql, const std::map<std::string, Frame>& tables, const Control& control) {
  const auto home = tables.empty() ? datapackage::common_home() : tables.begin()->second.state_->home();
  const datapackage::FramePtr frame =
      datapackage::derived(home, [=](const db::Session& session, const Control& reading) {
        datapackage::Names named;
        for (const auto& [name, table] : tables) {
          named.push_back(
              fmt::format("{} AS NOT MATERIALIZED ({})", cel::quote_name(name), table.state_->sql(session, reading)));
        }
        return fmt::format("{}{} FROM ({}\n)", named.empty() ? "" : "WITH ", fmt::join(named, ", "), sql);
      });
  std::ignore = frame->columns(control);
  return Frame(frame);
}

std::vector<Column> Frame::columns(const Control& control) const {
  std::vector<Column> all;
  for (const db::TypedColumn& column : state_->columns(control)) all.push_back({column.name, column.sql_type});
  return all;
}

std::int64_t Frame::count(const Control& control) const { return state_->count(control); }

Rows Frame::rows(const Control& control) const {
  const db::Session session = state_->session(control);
  return Rows(std::make_shared<Rows::State>(db::rows_of(session, state_->sql(session, control))));
}

Frame Frame::where(const std::string& condition, const Control& control) const {
  return Frame(datapackage::filtered(state_, datapackage::cel_test(condition, *state_, control)));
}

Frame Frame::select(const std::vector<std::string>& columns, const Control& control) const {
  return Frame(datapackage::projected(state_, columns, control));
}

Frame Frame::order_by(const std::vector<std::string>& columns, bool descending, const Control& control) const {
  datapackage::Names keys = select(columns, control).state_->names(control);
  for (std::string& key : keys) key = "t." + cel::quote_name(key) + (descending ? " DESC" : "");
  return datapackage::followed_by(state_, fmt::format("ORDER BY {}, row_number() OVER ()", fmt::join(keys, ", ")));
}

Frame Frame::numbered(const std::vector<std::string>& columns, const std::string& number,
                      const Control& control) const {
  return Frame(datapackage::derived(
      state_->home(), [=, frame = select(columns, control).state_](const db::Session& session, const Control& reading) {
        return fmt::format("SELECT *, row_number() OVER () - 1 AS {} FROM ({})", cel::quote_name(number),
                           frame->part_sql(session, {columns, true}, reading));
      }));
}

Frame Frame::pinned(const Control& control) const {
  return Frame(datapackage::overlay_frame(state_->overlay(control)));
}

std::string Frame::digest(const Control& control) const {
  return datapackage::digest_of(datapackage::as_stored(state_, control), control);
}

void Frame::hand_over_to(const Frame& successor) const { state_->hand_over_to(successor.state_); }

Frame Frame::limit(std::int64_t count, std::int64_t offset) const {
  if (count < 0 || offset < 0) fail_invalid("a limit and an offset cannot be negative");
  return datapackage::followed_by(state_, fmt::format("LIMIT {} OFFSET {}", count, offset));
}

}  // namespace stipule
