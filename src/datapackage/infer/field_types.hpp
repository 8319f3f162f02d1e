// Fields for columns that no schema describes, from all of their cells.
#pragma once

#include "datapackage/source/table_batch.hpp"

namespace stipule::datapackage {

enum class Spellings : std::uint8_t {
  Standard,  // And those that the options name.
  Regional,  // Decimal commas and other dates too, where only one reading fits every cell.
};

struct ColumnInference {
  std::vector<TableColumn> columns;
  bool has_consumed_scan = false;  // False if no column needed its cells read.
  bool is_well_formed = false;     // Every record was read, and no record or part has a structural error.
};

// Gives a type to each column that the schema lacks. The scan must be unread. `notes` gets what the user should check.
ColumnInference infer_columns(const Model& model, TableScan& scan, Spellings spellings, const Control& control,
                              Names& notes);
// The columns that `infer_columns` gives, from a scan that this opens.
std::vector<TableColumn> typed_columns(const Model& model, const Resource& resource, Spellings spellings,
                                       const Control& control, Names& notes);

// As a descriptor has it. `usual_missing` is the schema's `missingValues`.
Json field_json(const Field& field, const Names& usual_missing);

}  // namespace stipule::datapackage
