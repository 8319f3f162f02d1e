// Edits, and their log.
#include <algorithm>

#include <nanobind/stl/tuple.h>
#include <stipule/edit.hpp>

#include "interruptible.hpp"

namespace stipule::python {
namespace {

// A dict from each column to the number of its value's kind, and the value's bytes.
RowValues row_of(const nb::dict& given) {
  RowValues row;
  for (const auto& [name, value] : given) {
    const auto [kind, bytes] = nb::cast<std::pair<std::uint8_t, nb::bytes>>(value);
    row.emplace_back(nb::cast<std::string>(name), CellValue{CellValue::Kind{kind}, {bytes.c_str(), bytes.size()}});
  }
  return row;
}

// As LoggedEdit, with its time in microseconds.
using Logged =
    std::tuple<Change, std::string, std::optional<std::string>, std::int64_t, std::string, std::string, bool>;

Time time_at(std::int64_t micros) { return Time(std::chrono::microseconds(micros)); }

void append(const Path& path, const std::vector<Logged>& given) {
  std::vector<LoggedEdit> edits;
  edits.reserve(given.size());
  for (const auto& [change, table, session, micros, payload, metadata, was_dirty] : given)
    edits.push_back({change, table, session, time_at(micros), payload, metadata, was_dirty});
  watched(nb::none(), [&](const Control& control) { EditLog(path).append(edits, control); });
}

auto roll_back(const Path& path, const std::map<std::string, Frame>& tables, const nb::dict& given) {
  RollbackOptions options{.session_id = item<std::optional<std::string>>(given, "session_id"),
                          .again = item<bool>(given, "again")};
  if (const auto after = item<std::optional<std::int64_t>>(given, "after")) options.after = time_at(*after);
  const Rollback done = watched(nb::none(), [&](const Control& control) {
    options.control = control;
    return EditLog(path).roll_back(tables, options);
  });
  std::vector<Logged> undone;
  undone.reserve(done.undone.size());
  for (const LoggedEdit& each : done.undone) {
    undone.emplace_back(each.change, each.table, each.session_id, each.applied_at.time_since_epoch().count(),
                        each.payload_json, each.metadata_json, each.was_dirty);
  }
  return std::tuple(undone, done.tables, done.is_dirty);
}

}  // namespace

void bind_edits(nb::module_& module) {
  nb::class_<Change>(module, "Change")
      .def_static("add_rows",
                  [](const Frame& table, const std::vector<nb::dict>& given) {
                    std::vector<RowValues> rows(given.size());
                    std::ranges::transform(given, rows.begin(), row_of);
                    return watched(nb::none(), [&](const Control& own) { return Change::add_rows(table, rows, own); });
                  })
      .def_static("update_rows",
                  [](const Frame& table, const RowChoice& rows, const nb::dict& given) {
                    return watched(nb::none(), [&, values = row_of(given)](const Control& own) {
                      return Change::update_rows(table, rows, values, own);
                    });
                  })
      .def_static("delete_rows",
                  [](const Frame& table, const RowChoice& rows) {
                    return watched(nb::none(),
                                   [&](const Control& own) { return Change::delete_rows(table, rows, own); });
                  })
      .def_static("replace_table",
                  [](const Frame& table, const Frame& rows) {
                    return watched(nb::none(),
                                   [&](const Control& own) { return Change::replace_table(table, rows, own); });
                  })
      .def_static("settle",
                  [](const std::vector<Change>& changes) {
                    watched(nb::none(), [&](const Control& own) { Change::settle(changes, own); });
                  })
      .def("op", &Change::op)
      .def("counts",
           [](const Change& self) { return std::tuple(self.rows_added(), self.rows_removed(), self.rows_changed()); })
      .def("before", &Change::before)
      .def("after", &Change::after)
      .def("affected_rows",
           [](const Change& self) {
             return watched(nb::none(), [&](const Control& own) { return self.affected_rows(own); });
           })
      .def("undo", [](const Change& self, const Frame& table) {
        return watched(nb::none(), [&](const Control& own) { return self.undo(table, own); });
      });
  module.def("log_edits", &append);
  module.def("roll_back", &roll_back);
}

}  // namespace stipule::python
