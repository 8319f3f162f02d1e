// Spatial filters and geometry conversions of frames.
#include "base/strings.hpp"
#include "datapackage/frame/selection.hpp"

namespace stipule {
namespace datapackage {
namespace {

Frame with_converted_column(const FramePtr& frame, const std::string& name,
                            std::string (*convert)(const db::TypedColumn&), const Control& control) {
  const std::string value = convert(frame->columns(control)[frame->column_named(name, control)]);
  const std::string quoted = cel::quote_name(name);
  if (value == "t." + quoted) return Frame(frame);
  return Frame(derived_frame(frame->backend(), [=](const db::Session& session, const Control& run_control) {
    return fmt::format("SELECT * REPLACE ({} AS {}) FROM ({}) AS t", value, quoted, frame->sql(session, run_control));
  }));
}

}  // namespace

std::shared_ptr<const geo::SearchArea> prepare_area(const Area& area) {
  if (area.bbox.has_value() == !area.shape.empty()) fail_request("an area is either a bounding box or a shape");
  if (!area.bbox) return std::make_shared<const geo::SearchArea>(geo::SearchArea::around(area.shape, area.distance));
  const auto [min_x, min_y, max_x, max_y] = *area.bbox;
  return std::make_shared<const geo::SearchArea>(geo::SearchArea::of_box({min_x, min_y, max_x, max_y}));
}

RowPredicate area_predicate(const std::shared_ptr<const geo::SearchArea>& area, const Frame::State& frame,
                            const Names& columns, const Control& control) {
  if (columns.empty() || columns.size() > 2) fail_request("name one column of shapes, or the columns of x and y");
  SqlColumns read;
  for (const std::string& name : columns) read.push_back(frame.columns(control)[frame.column_named(name, control)]);
  RowPredicate predicate{columns, [=](const db::Session& session) { return db::in_area_sql(session, area, read); }};
  if (columns.size() == 1 && (read[0].sql_type == "BLOB" || db::is_geometry_type(read[0].sql_type)))
    predicate.spatial_filter = {columns[0], area->box};
  if (columns.size() == 2 && columns[0] == columns[1]) predicate.reads.pop_back();
  return predicate;
}

}  // namespace datapackage

Frame Frame::within(const Area& area, const std::vector<std::string>& columns, const Control& control) const {
  return Frame(datapackage::filter_frame(
      state_, datapackage::area_predicate(datapackage::prepare_area(area), *state_, columns, control)));
}

Frame Frame::with_wkb(const std::string& column, const Control& control) const {
  return datapackage::with_converted_column(state_, column, db::wkb_sql, control);
}

Frame Frame::with_wkt(const std::string& column, const Control& control) const {
  return datapackage::with_converted_column(state_, column, db::wkt_sql, control);
}

}  // namespace stipule
