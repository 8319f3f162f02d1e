// Which rows an edit means.
#pragma once

#include "datapackage/edit/value_converter.hpp"

namespace stipule::edit {

text::Positions chosen_rows(const OverlayPtr& table, const RowChoice& choice, const Control& control);

}  // namespace stipule::edit
