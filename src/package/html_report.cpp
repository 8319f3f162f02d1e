#include "package/report.hpp"

namespace stipule {

std::string ValidationReport::to_html() const { return package::verdict_text(*this); }

}  // namespace stipule
