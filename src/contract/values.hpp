// Between the plain values of documents and reports, and the typed values of rules.
#pragma once

#include <optional>

#include <stipule/caller.hpp>

#include "rules/types.hpp"

namespace stipule::contract {

// Empty unless the value is exactly one of that type.
std::optional<rules::Value> fit(const Scalar& value, const rules::Type& type);
std::optional<rules::Value> fit(const CallerValue& value, const rules::Type& type);

// The same, but also within the width that the type declares.
std::optional<rules::Value> fit_declared(const CallerValue& value, const rules::ColumnType& type);

// The inverse of `fit`. What JSON has no form for becomes text.
Scalar to_scalar(const rules::Value& value, const rules::Type& type);

}  // namespace stipule::contract
