// Converts the optional and scalar values of reports and manifests to JSON.
#pragma once

#include <stipule/caller.hpp>

#include "base/json.hpp"

namespace stipule::base {

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json scalar_json(const Scalar& value) {
  return std::visit(
      []<class T>(const T& alternative) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return Json();
        } else {
          return Json(alternative);
        }
      },
      value);
}

}  // namespace stipule::base
