// The stored form of an undo record. A typed table's cell is its text, or null. A text table's cell is [kind, text],
// followed by its value's kind and text if it parses.
#include "base/strings.hpp"
#include "datapackage/edit/undo_record.hpp"

namespace stipule::edit {
namespace {

using base::Json;

constexpr std::string_view kCellKinds = "sznbtj";
constexpr std::string_view kValueKinds = "zsinbdtmpjy";

template <class Kind>
std::string letter_of(std::string_view letters, Kind kind) {
  return std::string(letters.substr(static_cast<std::size_t>(kind), 1));
}

template <class Kind>
Kind kind_at(std::string_view letters, const Json& letter) {
  const std::size_t index = letters.find(letter.get<std::string>());
  if (index >= letters.size()) fail_state("a cell is of an unknown kind");
  return static_cast<Kind>(index);
}

Json cell_json(const RowImages::ImageCell& cell, bool is_text) {
  if (!is_text) return cell.written.kind == text::CellKind::Null ? Json() : Json(cell.written.text);
  Json parts = Json::array({letter_of(kCellKinds, cell.written.kind), cell.written.text});
  if (cell.value) parts.push_back(letter_of(kValueKinds, cell.value->kind));
  if (cell.value && cell.value->text != cell.written.text) parts.push_back(cell.value->text);
  return parts;
}

RowImages::ImageCell cell_from(const Json& json, bool is_text) {
  if (!is_text) return {json.is_null() ? text::EditedCell() : text::EditedCell{json, text::CellKind::Text}};
  RowImages::ImageCell cell{{json.at(1), kind_at<text::CellKind>(kCellKinds, json.at(0))}};
  if (json.size() > 2) cell.value = {kind_at<CellValue::Kind>(kValueKinds, json[2]), json[json.size() > 3 ? 3 : 1]};
  return cell;
}

bool is_consistent(const UndoRecord& record) {
  const std::int64_t count = std::ssize(record.rows);
  const std::int64_t growth = record.op == EditOp::AddRows ? count : (record.op == EditOp::DeleteRows ? -count : 0);
  const auto has_all_columns = [&](const auto& row) { return row.size() == record.images.columns.size(); };
  if (record.images.columns.empty() || !std::ranges::all_of(record.images.rows, has_all_columns)) return false;
  if (record.op == EditOp::ReplaceTable) return std::ssize(record.images.rows) == record.rows_before;
  return record.images.rows.size() == record.rows.size() && record.rows_before + growth == record.rows_after &&
         std::ranges::adjacent_find(record.rows, std::greater_equal()) == record.rows.end() &&
         (count == 0 ||
          (record.rows.front() >= 0 && record.rows.back() < std::max(record.rows_before, record.rows_after)));
}

}  // namespace

Json to_json(const UndoRecord& record) {
  Json columns = Json::array();
  for (const RowImages::ImageColumn& column : record.images.columns)
    columns.push_back(Json::array({column.name, column.sql_type}));
  Json rows = Json::array();
  for (const auto& row : record.images.rows) {
    Json& cells = rows.emplace_back(Json::array());
    for (const RowImages::ImageCell& cell : row) cells.push_back(cell_json(cell, record.images.is_text));
  }
  return {{"op", kOpNames.at(static_cast<std::size_t>(record.op))},
          {"at", record.rows},
          {"set", record.updated_columns},
          {"added_columns", record.added_columns},
          {"rows_before", record.rows_before},
          {"rows_after", record.rows_after},
          {"is_text", record.images.is_text},
          {"columns", std::move(columns)},
          {"rows", std::move(rows)}};
}

UndoRecord undo_record_from(const Json& json) {
  const auto* op = std::ranges::find(kOpNames, json.at("op").get<std::string>());
  UndoRecord record{static_cast<EditOp>(op - kOpNames.begin()),
                    json.at("at"),
                    json.at("set"),
                    json.at("added_columns"),
                    json.at("rows_before"),
                    json.at("rows_after")};
  record.images.is_text = json.at("is_text");
  for (const Json& column : json.at("columns")) record.images.columns.push_back({column.at(0), column.at(1)});
  for (const Json& cells : json.at("rows")) {
    auto& row = record.images.rows.emplace_back();
    for (const Json& cell : cells) row.push_back(cell_from(cell, record.images.is_text));
  }
  if (op == kOpNames.end() || !is_consistent(record)) fail_state("its parts do not fit each other");
  return record;
}

}  // namespace stipule::edit
