// Converts Python's dicts to the API's option structs, for the options that several bindings take.
#pragma once

#include "native.hpp"

namespace stipule::python {

// Returns `fallback` if the key is absent or None. The TypeError for a value of the wrong type quotes that value.
template <class T>
T dict_get(const nb::dict& dict, const char* key, T fallback = {}) {
  if (!dict.contains(key) || dict[key].is_none()) return fallback;
  T value;
  if (nb::try_cast(dict[key], value)) return value;
  throw nb::type_error((std::string("`") + key + "` cannot be " + nb::repr(dict[key]).c_str()).c_str());
}

// Returns the choice whose keyword is the value at `key`. The first choice is the default.
template <class T>
T dict_get_choice(const nb::dict& dict, const char* key, const std::vector<std::pair<std::string, T>>& choices) {
  const auto name = dict_get<std::string>(dict, key, choices[0].first);
  std::string keywords;
  for (const auto& [keyword, choice] : choices) {
    if (keyword == name) return choice;
    keywords += (keywords.empty() ? "" : ", ") + keyword;
  }
  throw Error(ErrorCode::InvalidRequest,
              std::string("`") + key + "` must be one of " + keywords + ", not `" + name + "`");
}

Format dict_get_format(const nb::dict& dict, const char* key);
OnReadViolation to_on_read_violation(const nb::dict& dict);
CsvOptions to_csv_options(const nb::dict& dict);
EngineOptions to_engine_options(const nb::dict& dict);
QueryOptions to_query_options(const nb::dict& dict, const Control& control);
WriteOptions to_write_options(const nb::dict& dict, const Control& control);
Caller to_caller(const nb::dict& dict);
// `data` is a dict that describes a file, or else an object with `__arrow_c_stream__`.
Input to_input(nb::handle data);

// Returns a tuple for each column: its name, type, Arrow type and description.
nb::list columns_to_list(const std::vector<Column>& columns);

// A signer that is written in C++. Python holds it as an opaque object, so a query can call it without the GIL.
struct NativeSigner {
  Signer sign;
};

}  // namespace stipule::python
