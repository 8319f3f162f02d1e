#include "datapackage/frame/selection.hpp"

#include "base/strings.hpp"
#include "datapackage/frame/overlay.hpp"

namespace stipule::datapackage {
namespace {

Names united(Names first, const Names& second) {
  for (const std::string& name : second) {
    if (!base::contains(first, name)) first.push_back(name);
  }
  return first;
}

// SQL has no table without columns.
Names at_least_one(const Names& columns, const Frame::State& frame, const Control& control) {
  return columns.empty() ? Names{frame.columns(control).at(0).name} : columns;
}

class Filtered : public Frame::State {
 public:
  Filtered(FramePtr frame, RowTest test) : State(frame->home()), frame_(std::move(frame)), test_(std::move(test)) {}

  std::string sql(const db::Session& session, const Control& control) const override {
    return part_sql(session, {frame_->names(control)}, control);
  }

  std::string part_sql(const db::Session& session, const Reading& reading, const Control& control) const override {
    const Reading wider{united(reading.columns, test_.reads), reading.forgives, test_.near ? test_.near : reading.near};
    return fmt::format("{} FROM ({}) AS t WHERE {}", select_list(reading.columns),
                       frame_->part_sql(session, wider, control), test_.sql(session));
  }

  std::int64_t count(const Control& control) const override {
    const db::Session opened = session(control);
    const std::string rows = part_sql(opened, {at_least_one(test_.reads, *frame_, control)}, control);
    return opened.run(fmt::format("SELECT count(*) FROM ({})", rows)).at(0).at(0).integer();
  }

  bool is_text() const override { return frame_->is_text(); }

  OverlayPtr overlay(const Control& control) const override {
    const OverlayPtr whole = frame_->overlay(control);
    return whole->with(whole->pieces.only(passing(*overlay_frame(whole), {test_}, false, control)[0]));
  }

 private:
  FramePtr frame_;
  RowTest test_;
};

class Projected : public Frame::State {
 public:
  Projected(FramePtr frame, Names columns)
      : State(frame->home()), frame_(std::move(frame)), kept_(std::move(columns)) {}

  std::string sql(const db::Session& session, const Control& control) const override {
    return part_sql(session, {kept_}, control);
  }
  std::string part_sql(const db::Session& session, const Reading& reading, const Control& control) const override {
    return frame_->part_sql(session, reading, control);
  }
  std::int64_t count(const Control& control) const override { return frame_->count(control); }
  bool is_text() const override { return frame_->is_text(); }
  OverlayPtr overlay(const Control& control) const override { return frame_->overlay(control)->with_columns(kept_); }

 private:
  FramePtr frame_;
  Names kept_;
};

}  // namespace

RowTest both(const RowTest& first, const RowTest& second) {
  const auto sql = [=](const db::Session& session) {
    return fmt::format("({}) AND ({})", first.sql(session), second.sql(session));
  };
  return {united(first.reads, second.reads), sql, first.near ? first.near : second.near};
}

std::vector<text::Positions> passing(const Frame::State& frame, const std::vector<RowTest>& tests, bool forgives,
                                     const Control& control) {
  const db::Session session = frame.session(control);
  Names reads;
  Names values;
  for (const RowTest& test : tests) {
    reads = united(reads, test.reads);
    values.push_back(fmt::format("CAST({} AS BOOLEAN) AS t{}", test.sql(session), values.size()));
  }
  const std::string rows = frame.part_sql(session, {at_least_one(reads, frame, control), forgives}, control);
  return db::true_rows(session, fmt::format("SELECT {} FROM ({}) AS t", fmt::join(values, ", "), rows));
}

FramePtr filtered(const FramePtr& frame, RowTest test) { return std::make_shared<Filtered>(frame, std::move(test)); }

FramePtr projected(const FramePtr& frame, const Names& columns, const Control& control) {
  if (columns.empty()) fail_invalid("name at least one column");
  std::set<std::size_t> seen;
  for (const std::string& name : columns) {
    if (!seen.insert(frame->column_named(name, control)).second) fail_invalid("{} is named twice", shown(name));
  }
  return std::make_shared<Projected>(frame, columns);
}

}  // namespace stipule::datapackage
