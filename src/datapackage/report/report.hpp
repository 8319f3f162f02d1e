#pragma once

#include "datapackage/model.hpp"

namespace stipule::datapackage {

Json report_json(const ValidationReport& report);
// One line, with exact counts.
std::string verdict_text(const ValidationReport& report);

}  // namespace stipule::datapackage
