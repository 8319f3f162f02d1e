#pragma once

#include "package/findings.hpp"

namespace stipule::package {

Json report_json(const ValidationReport& report);
// One line, with exact counts.
std::string verdict_text(const ValidationReport& report);

}  // namespace stipule::package
