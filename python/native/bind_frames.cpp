// Lazy tables.
#include <nanobind/stl/unique_ptr.h>

#include "arrow_streams.hpp"

namespace stipule::python {
namespace {

// A call that takes plain values, and last a control.
template <class... Args, class Call>
auto controlled(Call call) {
  return [call](const Frame& frame, const Args&... args) {
    return watched(nb::none(), [&](const Control& control) { return std::invoke(call, frame, args..., control); });
  };
}

}  // namespace

void bind_frames(nb::module_& module) {
  using std::string;
  nb::class_<Frame>(module, "Frame")
      .def_static("from_arrow",
                  [](nb::handle source) {
                    const GivenStream stream(source);
                    return watched(nb::none(),
                                   [&](const Control& own) { return Frame::from_arrow(stream.get(), own); });
                  })
      .def_static("from_sql",
                  [](const string& sql, const std::map<string, Frame>& tables) {
                    return watched(nb::none(), [&](const Control& own) { return Frame::from_sql(sql, tables, own); });
                  })
      .def("columns", [](const Frame& self) { return columns_of(controlled<>(&Frame::columns)(self)); })
      .def("count", controlled<>(&Frame::count))
      .def("rows",
           [](const Frame& self) { return streamed(nb::none(), [&](const Control& own) { return self.rows(own); }); })
      .def("where", controlled<string>(&Frame::where))
      .def("select", controlled<Names>(&Frame::select))
      .def("order_by", controlled<Names, bool>(&Frame::order_by))
      .def("limit", &Frame::limit)
      .def("with_wkb", controlled<string>(&Frame::with_wkb))
      .def("with_wkt", controlled<string>(&Frame::with_wkt))
      .def("numbered", controlled<Names, string>(&Frame::numbered))
      .def("pinned", controlled<>(&Frame::pinned))
      .def("digest", controlled<>(&Frame::digest))
      .def("hand_over_to", &Frame::hand_over_to)
      .def("save_csv", controlled<Path>(&Frame::save_csv))
      .def("save_parquet", controlled<Path>(&Frame::save_parquet))
      .def("save_duckdb", controlled<Path, string>(&Frame::save_duckdb));
}

}  // namespace stipule::python
