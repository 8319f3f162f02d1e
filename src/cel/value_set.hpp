// The distinct values of a lookup, none of them null. A back end may test membership without listing them.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cel/types.hpp"

namespace stipule::cel {

class ValueSet {
 public:
  ValueSet() = default;
  ValueSet(const ValueSet&) = delete;
  ValueSet& operator=(const ValueSet&) = delete;
  virtual ~ValueSet() = default;

  [[nodiscard]] virtual std::size_t size() const = 0;
  [[nodiscard]] virtual std::vector<Value> sorted() const = 0;
  // The least and the greatest, for values that rules hold as int64.
  [[nodiscard]] virtual std::optional<std::pair<Value, Value>> bounds() const = 0;

  // Sets with the same id hold the same values.
  std::string id;
};

}  // namespace stipule::cel
