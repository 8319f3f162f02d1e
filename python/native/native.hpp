// What the parts of `stipule._native` share. Options cross from Python as dicts, reports go back as JSON, and tables
// cross as Arrow C streams. Every type caster is included here, so that all files convert a type in the same way.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <stipule/stipule.hpp>

namespace stipule::python {

namespace nb = nanobind;

using Path = std::filesystem::path;
using StringList = std::vector<std::string>;

// Each of these adds one part of the API to the module.
void bind_arrow_streams(nb::module_& module);
void bind_engine(nb::module_& module);
void bind_frames(nb::module_& module);
void bind_packages(nb::module_& module);
void bind_remote(nb::module_& module);
void bind_edits(nb::module_& module);
void bind_interop(nb::module_& module);
void bind_gateway(nb::module_& module);
void bind_spark(nb::module_& module);

}  // namespace stipule::python
