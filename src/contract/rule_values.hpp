// Conversion between the untyped values of documents and reports, and the typed values of rules.
#pragma once

#include <optional>

#include <stipule/caller.hpp>

#include "cel/types.hpp"

namespace stipule::contract {

// Gives nothing unless the value converts to the type exactly.
std::optional<cel::Value> to_rule_value(const Scalar& value, const cel::Type& type);
std::optional<cel::Value> to_rule_value(const CallerValue& value, const cel::Type& type);

// Like `to_rule_value`, but the value must also fit the width that the type declares.
std::optional<cel::Value> to_declared_value(const CallerValue& value, const cel::ColumnType& type);

// The inverse of `to_rule_value`. A value that JSON cannot hold becomes text.
Scalar to_scalar(const cel::Value& value, const cel::Type& type);

// Whether the text is a number of more significant digits than every double keeps. It is then carried as text.
bool is_long_number(const std::string& written);

}  // namespace stipule::contract
