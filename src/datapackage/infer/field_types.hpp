// Fields for columns that no schema describes, from all of their cells.
#pragma once

#include "datapackage/source/table_batch.hpp"

namespace stipule::datapackage {

enum class Spellings : std::uint8_t {
  Standard,  // And those that the options name.
  Regional,  // Decimal commas and other dates too, where only one reading fits every cell.
};

// The table's columns, with each that the schema lacks typed. `notes` gets what the user should check.
std::vector<TableColumn> typed_columns(const Model& model, const Resource& resource, Spellings spellings,
                                       const Control& control, Names& notes);

// As a descriptor has it. `usual_missing` is the schema's `missingValues`.
Json field_json(const Field& field, const Names& usual_missing);

}  // namespace stipule::datapackage
