// Converts between a user's values and a table's cells. A conversion that would change a value fails.
#pragma once

#include "datapackage/frame/overlay.hpp"

namespace stipule::edit {

using datapackage::ColumnSlot;
using datapackage::Names;
using datapackage::Overlay;
using datapackage::OverlayPtr;

class ValueConverter {
 public:
  explicit ValueConverter(const datapackage::OriginalTable& original) : original_(original) {}

  // Returns nothing if the column cannot hold the value exactly.
  std::optional<text::EditedCell> cell_for(const Overlay& table, const ColumnSlot& slot, const CellValue& value);
  // Like `cell_for`, but throws an error that names the value.
  text::EditedCell required_cell(const Overlay& table, const ColumnSlot& slot, const CellValue& value);
  CellValue typed_value(const std::string& sql_type, const text::EditedCell& cell);

 private:
  const db::Session& ensure_session();

  const datapackage::OriginalTable& original_;
  std::optional<db::Session> session_;
};

// Parses a CSV or JSON cell. Returns nothing if it does not parse.
std::optional<CellValue> text_value(const datapackage::SchemaField& field, const text::EditedCell& cell);
// Adds a column to the table. Its type is the schema's for that name, or else one that holds these values.
const ColumnSlot& add_slot(Overlay& table, const std::string& name, const std::vector<const CellValue*>& values);

}  // namespace stipule::edit
