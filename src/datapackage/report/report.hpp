// The parts of a validation report that its JSON, text and HTML forms share.
#pragma once

#include "datapackage/model.hpp"

namespace stipule::datapackage {

Json report_json(const ValidationReport& report);
// Returns the verdict as one line, with exact counts.
std::string verdict_line(const ValidationReport& report);

}  // namespace stipule::datapackage
