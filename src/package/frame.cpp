#include "package/frame.hpp"

#include "base/strings.hpp"
#include "db/held_rows.hpp"

namespace stipule {
namespace package {
namespace {

using WriteSql = std::function<std::string(const db::Session&, const Control&)>;

class Derived : public Frame::State {
 public:
  Derived(std::shared_ptr<Backend> home, WriteSql write) : State(std::move(home)), write_(std::move(write)) {}

  std::string sql(const db::Session& session, const Control& control) const override {
    return write_(session, control);
  }

 private:
  WriteSql write_;
};

Frame derived(std::shared_ptr<Backend> home, WriteSql write) {
  return Frame(std::make_shared<Derived>(std::move(home), std::move(write)));
}

// `before` and `after` stand around the frame's query, which has the alias `t`.
Frame around(const FramePtr& frame, const std::string& before, const std::string& after) {
  return derived(frame->home(), [=](const db::Session& session, const Control& control) {
    return fmt::format("{} FROM ({}) AS t {}", before, frame->sql(session, control), after);
  });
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

Names quoted_columns(const Frame::State& frame, const Names& columns, const Control& control) {
  if (columns.empty()) fail_invalid("name at least one column");
  std::set<std::size_t> seen;
  Names quoted;
  for (const std::string& name : columns) {
    if (!seen.insert(frame.column_named(name, control)).second) fail_invalid("{} is named twice", shown(name));
    quoted.push_back("t." + rules::quote_name(name));
  }
  return quoted;
}

}  // namespace
}  // namespace package

db::Session Frame::State::session(const Control& control) const {
  db::Session opened = home_->session(control);
  opened.keep_alive(shared_from_this());
  return opened;
}

const package::Columns& Frame::State::columns(const Control& control) const {
  const std::scoped_lock lock(mutex_);
  if (columns_.empty()) {
    const db::Session opened = session({.stop = control.stop});
    columns_ = db::columns_of(opened, sql(opened, control));
  }
  return columns_;
}

std::size_t Frame::State::column_named(const std::string& name, const Control& control) const {
  const package::Columns& all = columns(control);
  if (const auto* found = base::find_by(all, &db::TypedColumn::name, name))
    return static_cast<std::size_t>(found - all.data());
  fail_invalid("the table has no column {}{}", package::shown(name),
               base::suggestion_clause(name, base::pluck(all, &db::TypedColumn::name)));
}

std::int64_t Frame::State::count(const Control& control) const {
  const db::Session opened = session(control);
  return opened.run(fmt::format("SELECT count(*) FROM ({})", sql(opened, control))).at(0).at(0).integer();
}

Frame Frame::from_arrow(ArrowArrayStream* stream, const Control& control) {
  const auto home = package::common_home();
  return package::derived(home, [rows = db::hold_arrow(home->session(control), stream)](
                                    const db::Session& session, const Control&) { return db::held_query(session, rows); });
}

Frame Frame::from_sql(const std::string& sql, const std::map<std::string, Frame>& tables, const Control& control) {
  const auto home = tables.empty() ? package::common_home() : tables.begin()->second.state_->home();
  const Frame frame = package::derived(home, [=](const db::Session& session, const Control& reading) {
    package::Names named;
    for (const auto& [name, table] : tables) {
      named.push_back(
          fmt::format("{} AS NOT MATERIALIZED ({})", rules::quote_name(name), table.state_->sql(session, reading)));
    }
    return fmt::format("{}{} FROM ({}\n)", named.empty() ? "" : "WITH ", fmt::join(named, ", "), sql);
  });
  std::ignore = frame.state_->columns(control);
  return frame;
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
  const package::Columns& all = state_->columns(control);
  std::ignore = package::condition_sql(condition, all, state_->session({}));
  return package::derived(state_->home(), [=, frame = state_](const db::Session& session, const Control& reading) {
    return fmt::format("FROM ({}) AS t WHERE {}", frame->sql(session, reading),
                       package::condition_sql(condition, all, session));
  });
}

Frame Frame::select(const std::vector<std::string>& columns, const Control& control) const {
  return package::around(
      state_, fmt::format("SELECT {}", fmt::join(package::quoted_columns(*state_, columns, control), ", ")), "");
}

Frame Frame::order_by(const std::vector<std::string>& columns, bool descending, const Control& control) const {
  package::Names keys = package::quoted_columns(*state_, columns, control);
  for (std::string& key : keys) key += descending ? " DESC" : "";
  return package::around(state_, "", fmt::format("ORDER BY {}, row_number() OVER ()", fmt::join(keys, ", ")));
}

Frame Frame::limit(std::int64_t count, std::int64_t offset) const {
  if (count < 0 || offset < 0) fail_invalid("a limit and an offset cannot be negative");
  return package::around(state_, "", fmt::format("LIMIT {} OFFSET {}", count, offset));
}

}  // namespace stipule
