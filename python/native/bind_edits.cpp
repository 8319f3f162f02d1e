// Binds Change, which is one edit to a package's table, and the edit log.
#include <algorithm>

#include "conversions.hpp"
#include "interruptible.hpp"

namespace stipule::python {
namespace {

// `dict` maps each column's name to a pair: the number of a CellValue::Kind, and the value's bytes.
RowValues to_row_values(const nb::dict& dict) {
  RowValues row;
  for (const auto& [name, value] : dict) {
    const auto [kind, bytes] = nb::cast<std::pair<std::uint8_t, nb::bytes>>(value);
    row.emplace_back(nb::cast<std::string>(name), CellValue{CellValue::Kind{kind}, {bytes.c_str(), bytes.size()}});
  }
  return row;
}

// The members of a LoggedEdit, in order, with the time in microseconds.
using LoggedEditTuple =
    std::tuple<Change, std::string, std::optional<std::string>, std::int64_t, std::string, std::string, bool>;

Time time_from_micros(std::int64_t micros) { return Time(std::chrono::microseconds(micros)); }

void append_to_log(const Path& path, const std::vector<LoggedEditTuple>& tuples) {
  std::vector<LoggedEdit> edits;
  edits.reserve(tuples.size());
  for (const auto& [change, table, session, micros, payload, metadata, was_dirty] : tuples)
    edits.push_back({change, table, session, time_from_micros(micros), payload, metadata, was_dirty});
  run_interruptible(nb::none(), [&](const Control& control) { EditLog(path).append(edits, control); });
}

auto roll_back_log(const Path& path, const std::map<std::string, Frame>& tables, const nb::dict& dict) {
  RollbackOptions options{.session_id = dict_get<std::optional<std::string>>(dict, "session_id"),
                          .again = dict_get<bool>(dict, "again")};
  if (const auto after = dict_get<std::optional<std::int64_t>>(dict, "after")) options.after = time_from_micros(*after);
  const Rollback rollback = run_interruptible(nb::none(), [&](const Control& control) {
    options.control = control;
    return EditLog(path).roll_back(tables, options);
  });
  std::vector<LoggedEditTuple> undone;
  undone.reserve(rollback.undone.size());
  for (const LoggedEdit& edit : rollback.undone) {
    undone.emplace_back(edit.change, edit.table, edit.session_id, edit.applied_at.time_since_epoch().count(),
                        edit.payload_json, edit.metadata_json, edit.was_dirty);
  }
  return std::tuple(undone, rollback.tables, rollback.is_dirty);
}

}  // namespace

void bind_edits(nb::module_& module) {
  nb::class_<Change>(module, "Change")
      .def_static("add_rows",
                  [](const Frame& table, const std::vector<nb::dict>& dicts) {
                    std::vector<RowValues> rows(dicts.size());
                    std::ranges::transform(dicts, rows.begin(), to_row_values);
                    return run_interruptible(
                        nb::none(), [&](const Control& control) { return Change::add_rows(table, rows, control); });
                  })
      .def_static("update_rows",
                  [](const Frame& table, const RowChoice& rows, const nb::dict& dict) {
                    return run_interruptible(nb::none(), [&, values = to_row_values(dict)](const Control& control) {
                      return Change::update_rows(table, rows, values, control);
                    });
                  })
      .def_static("delete_rows",
                  [](const Frame& table, const RowChoice& rows) {
                    return run_interruptible(
                        nb::none(), [&](const Control& control) { return Change::delete_rows(table, rows, control); });
                  })
      .def_static("replace_table",
                  [](const Frame& table, const Frame& rows) {
                    return run_interruptible(nb::none(), [&](const Control& control) {
                      return Change::replace_table(table, rows, control);
                    });
                  })
      .def_static("settle",
                  [](const std::vector<Change>& changes) {
                    run_interruptible(nb::none(), [&](const Control& control) { Change::settle(changes, control); });
                  })
      .def("op", &Change::op)
      .def("counts",
           [](const Change& self) { return std::tuple(self.rows_added(), self.rows_removed(), self.rows_changed()); })
      .def("before", &Change::before)
      .def("after", &Change::after)
      .def("affected_rows",
           [](const Change& self) {
             return run_interruptible(nb::none(), [&](const Control& control) { return self.affected_rows(control); });
           })
      .def("undo", [](const Change& self, const Frame& table) {
        return run_interruptible(nb::none(), [&](const Control& control) { return self.undo(table, control); });
      });
  module.def("log_edits", &append_to_log);
  module.def("roll_back", &roll_back_log);
}

}  // namespace stipule::python
