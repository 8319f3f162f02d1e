// What the parts of `stipule._native` share. Reports cross as JSON, and tables as Arrow C streams.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <stipule/stipule.hpp>

namespace stipule::python {

namespace nb = nanobind;

using Path = std::filesystem::path;
using Names = std::vector<std::string>;

// A member of a dict that Python has filled.
template <class T>
T item(const nb::dict& options, const char* key, T otherwise = {}) {
  if (!options.contains(key) || options[key].is_none()) return otherwise;
  T value;
  if (nb::try_cast(options[key], value)) return value;
  throw nb::type_error((std::string("`") + key + "` cannot be " + nb::repr(options[key]).c_str()).c_str());
}

// The choice that a member names. The first is the default.
template <class T>
T chosen(const nb::dict& options, const char* key, const std::vector<std::pair<std::string, T>>& choices) {
  const auto name = item<std::string>(options, key, choices[0].first);
  std::string known;
  for (const auto& [word, choice] : choices) {
    if (word == name) return choice;
    known += (known.empty() ? "" : ", ") + word;
  }
  throw Error(ErrorKind::Invalid, std::string("`") + key + "` must be one of " + known + ", not `" + name + "`");
}

Format format_of(const nb::dict& options, const char* key);
CsvOptions csv_options(const nb::dict& options);
EngineOptions engine_options(const nb::dict& options);
Caller caller_of(const nb::dict& given);
nb::list columns_of(const std::vector<Column>& columns);

void bind_errors();
void bind_streams(nb::module_& module);
void bind_engine(nb::module_& module);
void bind_frames(nb::module_& module);
void bind_packages(nb::module_& module);
void bind_remote(nb::module_& module);
void bind_edits(nb::module_& module);
void bind_gateway(nb::module_& module);

}  // namespace stipule::python
