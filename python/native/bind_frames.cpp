// Binds Frame, the lazy table.
#include "arrow_streams.hpp"
#include "conversions.hpp"
#include "interruptible.hpp"

namespace stipule::python {
namespace {

// Wraps a Frame method that takes plain values followed by a Control.
template <class... Args, class Call>
auto frame_method(Call call) {
  return [call](const Frame& frame, const Args&... args) {
    return run_interruptible(nb::none(),
                             [&](const Control& control) { return std::invoke(call, frame, args..., control); });
  };
}

}  // namespace

void bind_frames(nb::module_& module) {
  using std::string;
  nb::class_<Frame>(module, "Frame")
      .def_static("from_arrow",
                  [](nb::handle source) {
                    const ImportedArrowStream stream(source);
                    return run_interruptible(
                        nb::none(), [&](const Control& control) { return Frame::from_arrow(stream.get(), control); });
                  })
      .def_static("from_sql",
                  [](const string& sql, const std::map<string, Frame>& tables) {
                    return run_interruptible(
                        nb::none(), [&](const Control& control) { return Frame::from_sql(sql, tables, control); });
                  })
      .def("columns", [](const Frame& self) { return columns_to_list(frame_method<>(&Frame::columns)(self)); })
      .def("count", frame_method<>(&Frame::count))
      .def("rows",
           [](const Frame& self) {
             return open_row_stream(nb::none(), [&](const Control& control) { return self.rows(control); });
           })
      .def("where", frame_method<string>(&Frame::where))
      .def("select", frame_method<StringList>(&Frame::select))
      .def("order_by", frame_method<StringList, bool>(&Frame::order_by))
      .def("limit", &Frame::limit)
      .def("with_wkb", frame_method<string>(&Frame::with_wkb))
      .def("with_wkt", frame_method<string>(&Frame::with_wkt))
      .def("numbered", frame_method<StringList, string>(&Frame::numbered))
      .def("pinned", frame_method<>(&Frame::pinned))
      .def("digest", frame_method<>(&Frame::digest))
      .def("hand_over_to", &Frame::hand_over_to)
      .def("save_csv", frame_method<Path>(&Frame::save_csv))
      .def("save_parquet", frame_method<Path>(&Frame::save_parquet))
      .def("save_duckdb", frame_method<Path, string>(&Frame::save_duckdb));
}

}  // namespace stipule::python
