// What import, export and diff share with the engine's bindings.
#pragma once

#include "native.hpp"

namespace stipule::python {

// A dict that describes a file, or else an Arrow stream.
Input input_of(nb::handle data);
QueryOptions query_options(const nb::dict& given, const Control& control);
WriteOptions write_options(const nb::dict& given, const Control& control);

void bind_bridge(nb::module_& module);

}  // namespace stipule::python
