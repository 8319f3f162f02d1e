// Filters and projections of a frame.
#pragma once

#include "cel/ast.hpp"
#include "datapackage/frame/frame.hpp"
#include "text/piece_table.hpp"

namespace stipule::datapackage {

// A SQL predicate on a frame's rows, with the columns that it reads.
struct RowPredicate {
  Names reads;
  std::function<std::string(const db::Session&)> sql;  // It reads the alias `t`. Null counts as false.
  std::optional<db::SpatialFilter> spatial_filter;
};

// A null column or an error makes the condition null, unless the other operands decide it. See cel_predicate.cpp.
RowPredicate cel_predicate(const std::string& condition, const Frame::State& frame, const Control& control);
cel::AstNode parse_condition(const std::string& condition);
Names columns_in(const cel::AstNode& syntax);

// These two are defined in spatial.cpp.
std::shared_ptr<const geo::SearchArea> prepare_area(const Area& area);
RowPredicate area_predicate(const std::shared_ptr<const geo::SearchArea>& area, const Frame::State& frame,
                            const Names& columns, const Control& control);

RowPredicate conjunction(const RowPredicate& first, const RowPredicate& second);
// Returns the positions of the rows that match each predicate. The frame's row order must be deterministic.
std::vector<text::RowPositions> matching_rows(const Frame::State& frame, const std::vector<RowPredicate>& predicates,
                                              bool tolerates_errors, const Control& control);

FramePtr filter_frame(const FramePtr& frame, RowPredicate predicate);
FramePtr project_frame(const FramePtr& frame, const Names& columns, const Control& control);

}  // namespace stipule::datapackage
