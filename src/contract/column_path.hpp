// The path by which a transform or a tag names a column, or a field inside one: `shipping.street`, `items[].sku`.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cel/type_checker.hpp"

namespace stipule::contract {

struct ColumnPath {
  std::string column;
  std::vector<std::string> steps;  // A field's name, or empty for each element of a list.

  // Text that is a column's whole name stands for that column, whatever it holds. So does text that is no path.
  static ColumnPath parse(std::string_view text, const std::function<bool(std::string_view)>& is_column);

  // The column and the fields, in lower case. A list that lies on the way may be left unsaid, so it is left out.
  [[nodiscard]] std::vector<std::string> names() const;
};

// Whether two such lists name the same value, or one names a part of the other.
bool overlaps(const std::vector<std::string>& first, const std::vector<std::string>& second);

// The type that such a list names within a column's type. Null if there is none.
const cel::ColumnType* type_at(const cel::ColumnType* type, const std::vector<std::string>& names);

// Gives the new value of one place. `declared` is the type that the place is exposed as, or null if it is hidden.
using ChangeValue = std::function<cel::ExprTree(const cel::Subject& place, const cel::ColumnType* declared)>;

// Gives the column with the value at the path replaced, or a null pointer if `change` gives one. Throws a
// cel::ExprError for a path that the column does not have.
cel::ExprTree change_at(const cel::ExprTree& column, const ColumnPath& path, const cel::ColumnType* declared,
                        const ChangeValue& change);

}  // namespace stipule::contract
