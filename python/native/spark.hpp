#pragma once

#include "native.hpp"

namespace stipule::python {

void bind_spark(nb::module_& module);

}  // namespace stipule::python
