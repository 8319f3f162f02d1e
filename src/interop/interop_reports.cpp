// The reports of import, export and diff, as JSON.
#include <stipule/bridge.hpp>

#include "base/json.hpp"
#include "engine/report_parts.hpp"

namespace stipule {
namespace {

using base::Json;

Json table_json(const ImportedTable& table) {
  Json json = {{"table", table.table},
               {"contract", table.contract},
               {"file", table.file.empty() ? Json() : Json(table.file.string())},
               {"document", table.document},
               {"left_behind", table.left_behind},
               {"registered", table.registered},
               {"write", table.write ? Json::parse(to_json(*table.write)) : Json()},
               {"rows_unread", table.rows_unread},
               {"excluded", Json::array()}};
  for (const base::Path& path : table.excluded) json["excluded"].push_back(path.string());
  return json;
}

Json side_json(const CallerDiff::Side& side) {
  return {
      {"refusal", side.refusal.empty() ? Json() : Json(side.refusal)}, {"rows", side.rows}, {"shapes", side.shapes}};
}

Json cells_json(const CellCounts& cells) {
  return {{"gained", cells.gained}, {"lost", cells.lost}, {"changed", cells.changed}};
}

Json caller_json(const CallerDiff& diff) {
  Json json = {{"caller", {{"id", diff.caller.id}, {"tenant", diff.caller.tenant}, {"purpose", diff.caller.purpose}}},
               {"old", side_json(diff.before)},
               {"new", side_json(diff.after)},
               {"rows", {{"gained", diff.rows_gained}, {"lost", diff.rows_lost}}},
               {"cells", cells_json(diff.cells)},
               {"columns", Json::object()}};
  for (const CellCounts& column : diff.columns) json["columns"][column.column] = cells_json(column);
  return json;
}

}  // namespace

std::string to_json(const ImportReport& report) {
  Json json = {{"format", report.format},
               {"tables", Json::array()},
               {"left_behind", report.left_behind},
               {"notes", report.notes}};
  for (const ImportedTable& table : report.tables) json["tables"].push_back(table_json(table));
  return base::indented_json(json);
}

std::string to_json(const ExportReport& report) {
  return base::indented_json({{"contract", report.contract},
                              {"dest", report.dest},
                              {"format", report.format},
                              {"rows", report.rows},
                              {"envelope", Json::parse(report.envelope)},
                              {"notes", report.notes}});
}

std::string to_json(const ContractDiff& diff) {
  Json json = {{"old", diff.before},      {"new", diff.after},        {"breaks", diff.breaks()},
               {"widens", diff.widens()}, {"changes", Json::array()}, {"callers", Json::array()}};
  for (const ContractChange& each : diff.changes) json["changes"].push_back(engine::change_json(each));
  for (const CallerDiff& each : diff.callers) json["callers"].push_back(caller_json(each));
  return base::indented_json(json);
}

}  // namespace stipule
