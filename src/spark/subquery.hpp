#pragma once

#include <string>

namespace stipule::spark {

// A filter or a sort on a DataFrame can name any column below its SELECT, hidden ones too, but none below an alias.
inline std::string sealed(const std::string& query) { return "SELECT * FROM (" + query + ") AS seen"; }

}  // namespace stipule::spark
