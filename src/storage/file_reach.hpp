// Which files a table's metadata may name.
#pragma once

#include "base/fail.hpp"
#include "base/strings.hpp"
#include "io/uri.hpp"

namespace stipule::storage {

// Whoever can write a table that is not on this machine must not have its reader open a file that is.
inline void require_reachable_from(const io::Uri& table, const std::string& url) {
  if (io::Uri::of_object(url).is_local() && !table.is_local()) {
    fail_state("the table in `{}` names the file `{}` on this machine, which is refused", base::printable(table.text()),
               base::printable(url));
  }
}

}  // namespace stipule::storage
