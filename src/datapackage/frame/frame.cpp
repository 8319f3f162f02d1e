#include "datapackage/frame/frame.hpp"

#include "base/strings.hpp"
#include "datapackage/frame/overlay.hpp"
#include "datapackage/frame/selection.hpp"
#include "duckdb/scan/in_memory_table.hpp"

namespace stipule {
namespace datapackage {
namespace {

class DerivedFrame : public Frame::State {
 public:
  DerivedFrame(std::shared_ptr<Backend> backend, SqlGenerator write, bool is_deterministic)
      : State(std::move(backend)), write_(std::move(write)), is_deterministic_(is_deterministic) {}

  std::string sql(const db::Session& session, const Control& control) const override {
    return write_(session, control);
  }
  OverlayPtr overlay(const Control& control) const override {
    return is_deterministic_ ? Overlay::of(shared_from_this(), control) : State::overlay(control);
  }

 private:
  SqlGenerator write_;
  bool is_deterministic_;
};

FramePtr materialized_frame(std::shared_ptr<Backend> backend, const std::shared_ptr<const db::InMemoryTable>& rows) {
  return derived_frame(
      std::move(backend),
      [rows](const db::Session& session, const Control&) { return db::in_memory_query(session, rows); }, true);
}

Frame with_clause(const FramePtr& frame, const std::string& clause) {
  return Frame(derived_frame(frame->backend(), [=](const db::Session& session, const Control& control) {
    return fmt::format("FROM ({}) AS t {}", frame->sql(session, control), clause);
  }));
}

}  // namespace

FramePtr derived_frame(std::shared_ptr<Backend> backend, SqlGenerator write, bool is_deterministic) {
  return std::make_shared<DerivedFrame>(std::move(backend), std::move(write), is_deterministic);
}

// Frames that have no files share one database, which lives as long as any of them.
std::shared_ptr<Backend> shared_backend() {
  static std::mutex mutex;
  static std::weak_ptr<Backend> cached;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Backend> backend = cached.lock();
  if (!backend) cached = backend = std::make_shared<Backend>(EngineOptions());
  return backend;
}

std::string select_list(const Names& columns) {
  Names quoted;
  for (const std::string& name : columns) quoted.push_back("t." + cel::quote_name(name));
  return fmt::format("SELECT {}", fmt::join(quoted, ", "));
}

}  // namespace datapackage

std::string Frame::State::projected_sql(const db::Session& session, const datapackage::FrameProjection& projection,
                                        const Control& control) const {
  return fmt::format("{} FROM ({}) AS t", datapackage::select_list(projection.columns), sql(session, control));
}

std::optional<datapackage::StoredTable> Frame::State::stored(const Control& control) const {
  return is_text() ? datapackage::overlay_frame(overlay(control))->stored(control) : std::nullopt;
}

datapackage::OverlayPtr Frame::State::overlay(const Control& control) const {
  const db::Session connection = session(control);
  return datapackage::materialized_frame(backend_, db::materialize_query(connection, sql(connection, control)))
      ->overlay(control);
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
  db::Session connection = backend_->session(control);
  connection.keep_alive(shared_from_this());
  return connection;
}

const datapackage::SqlColumns& Frame::State::columns(const Control& control) const {
  const std::scoped_lock lock(mutex_);
  if (columns_.empty()) {
    const db::Session connection = session({.stop = control.stop});
    columns_ = db::columns_of(connection, sql(connection, control));
  }
  return columns_;
}

std::size_t Frame::State::column_named(const std::string& name, const Control& control) const {
  const datapackage::SqlColumns& all = columns(control);
  if (const auto* found = base::find_by(all, &db::TypedColumn::name, name))
    return static_cast<std::size_t>(found - all.data());
  fail_request("the table has no column {}{}", datapackage::backquoted(name),
               base::suggestion_clause(name, base::pluck(all, &db::TypedColumn::name)));
}

std::int64_t Frame::State::count(const Control& control) const {
  const db::Session connection = session(control);
  return connection.run(fmt::format("SELECT count(*) FROM ({})", sql(connection, control))).at(0).at(0).integer();
}

Frame Frame::from_arrow(ArrowArrayStream* stream, const Control& control) {
  const auto backend = datapackage::shared_backend();
  return Frame(datapackage::materialized_frame(backend, db::materialize_arrow(backend->session(control), stream)));
}

Frame Frame::from_sql(const std::string& sql, const std::map<std::string, Frame>& tables, const Control& control) {
  const auto backend = tables.empty() ? datapackage::shared_backend() : tables.begin()->second.state_->backend();
  const datapackage::FramePtr frame =
      datapackage::derived_frame(backend, [=](const db::Session& session, const Control& run_control) {
        datapackage::Names named;
        for (const auto& [name, table] : tables) {
          named.push_back(fmt::format("{} AS NOT MATERIALIZED ({})", cel::quote_name(name),
                                      table.state_->sql(session, run_control)));
        }
        return fmt::format("{}{} FROM ({}\n)", named.empty() ? "" : "WITH ", fmt::join(named, ", "), sql);
      });
  // Binding the query here raises its errors at once, and not at the first read.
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
  return Frame(datapackage::filter_frame(state_, datapackage::cel_predicate(condition, *state_, control)));
}

Frame Frame::select(const std::vector<std::string>& columns, const Control& control) const {
  return Frame(datapackage::project_frame(state_, columns, control));
}

Frame Frame::order_by(const std::vector<std::string>& columns, bool descending, const Control& control) const {
  datapackage::Names keys = select(columns, control).state_->names(control);
  for (std::string& key : keys) key = "t." + cel::quote_name(key) + (descending ? " DESC" : "");
  return datapackage::with_clause(state_, fmt::format("ORDER BY {}, row_number() OVER ()", fmt::join(keys, ", ")));
}

Frame Frame::numbered(const std::vector<std::string>& columns, const std::string& number,
                      const Control& control) const {
  return Frame(datapackage::derived_frame(
      state_->backend(),
      [=, frame = select(columns, control).state_](const db::Session& session, const Control& run_control) {
        return fmt::format("SELECT *, row_number() OVER () - 1 AS {} FROM ({})", cel::quote_name(number),
                           frame->projected_sql(session, {columns, true}, run_control));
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
  if (count < 0 || offset < 0) fail_request("a limit and an offset cannot be negative");
  return datapackage::with_clause(state_, fmt::format("LIMIT {} OFFSET {}", count, offset));
}

}  // namespace stipule
