// Some of a frame's rows, or some of its columns.
#pragma once

#include "cel/syntax.hpp"
#include "datapackage/frame/frame.hpp"
#include "text/pieces.hpp"

namespace stipule::datapackage {

// A test of each row.
struct RowTest {
  Names reads;
  std::function<std::string(const db::Session&)> sql;  // Over a table with the alias `t`. Null is not true.
  std::optional<db::Wanted> near;
};

// condition.cpp. A column that is null, or any error, makes the condition null unless the rest settles it.
RowTest cel_test(const std::string& condition, const Frame::State& frame, const Control& control);
cel::Syntax parse_condition(const std::string& condition);
Names columns_in(const cel::Syntax& syntax);

// spatial.cpp.
std::shared_ptr<const geo::Area> prepared(const Area& area);
RowTest area_test(const std::shared_ptr<const geo::Area>& area, const Frame::State& frame, const Names& columns,
                  const Control& control);

RowTest both(const RowTest& first, const RowTest& second);
// For each test, the rows that pass. The frame must give its rows in the same order each time.
std::vector<text::Positions> passing(const Frame::State& frame, const std::vector<RowTest>& tests, bool forgives,
                                     const Control& control);

FramePtr filtered(const FramePtr& frame, RowTest test);
FramePtr projected(const FramePtr& frame, const Names& columns, const Control& control);

}  // namespace stipule::datapackage
