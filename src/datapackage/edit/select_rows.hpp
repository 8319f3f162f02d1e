// Finds the positions of the rows that an edit applies to.
#pragma once

#include "datapackage/edit/value_converter.hpp"

namespace stipule::edit {

text::RowPositions select_rows(const OverlayPtr& table, const RowChoice& choice, const Control& control);

}  // namespace stipule::edit
