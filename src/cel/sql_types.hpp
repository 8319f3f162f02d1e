// Column types in DuckDB SQL, and the conversions between the three forms of a value: as it is stored, as rules compute
// with it, and as a caller sees it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "cel/types.hpp"

namespace stipule::cel {

std::string quote_name(std::string_view name);

// The SQL type that a column is stored as, and the one that a caller sees it as.
std::string stored_sql_type(const ColumnType& type);
std::string exposed_sql_type(const ColumnType& type);

// The last is for rows of which no error may tell: a stored value that its exposed type cannot hold is then null.
enum class ValueForm : std::uint8_t { Stored, Exposed, ExposedOrNull };

// Reinterprets a rule's integer or unscaled decimal as a type that is held in one. A value that does not fit is null.
std::string reinterpret_sql(const std::string& sql, const ColumnType& type);

// Converts a stored value to the type that rules compute in.
std::string widen_sql(const std::string& sql, const ColumnType& type);

// Converts a rule's value, which holds no struct or map, to a column type. A value that does not fit is null.
std::string narrow_sql(const std::string& sql, const ColumnType& type, ValueForm form);

// The error does not quote the value, which a shape may protect.
constexpr std::string_view kOutOfRangeMessage = "a stored value is out of the range of its exposed type, ";

// Converts a stored value to a type that it can be exposed as. A value out of range is an error, because a null in its
// place would give wrong totals.
std::string convert_stored_sql(const std::string& sql, const ColumnType& stored, const ColumnType& declared,
                               ValueForm form);

// A struct of the type's fields, each from `field_sql`. It is null where `sql` is.
std::string struct_sql(const std::string& sql, const ColumnType& type,
                       const std::function<std::string(const Field&)>& field_sql);

}  // namespace stipule::cel
