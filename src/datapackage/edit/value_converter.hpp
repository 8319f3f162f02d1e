// Between a user's values and a table's cells.
#pragma once

#include "datapackage/frame/overlay.hpp"

namespace stipule::edit {

using datapackage::Names;
using datapackage::Overlay;
using datapackage::OverlayPtr;
using datapackage::Slot;

class Values {
 public:
  explicit Values(const datapackage::Original& original) : original_(original) {}

  // Empty if the column would change the value.
  std::optional<text::OwnCell> cell_for(const Overlay& table, const Slot& slot, const CellValue& value);
  // The same, with an error that names the value.
  text::OwnCell required_cell(const Overlay& table, const Slot& slot, const CellValue& value);
  CellValue typed_value(const std::string& sql_type, const text::OwnCell& cell);

 private:
  const db::Session& session();

  const datapackage::Original& original_;
  std::optional<db::Session> session_;
};

// Of a CSV or JSON cell. Empty if it does not parse.
std::optional<CellValue> text_value(const datapackage::Field& field, const text::OwnCell& cell);
// Adds a column to the table, of the schema's type for it or else of one that holds these values.
const Slot& add_slot(Overlay& table, const std::string& name, const std::vector<const CellValue*>& values);

}  // namespace stipule::edit
