// Between the plain values of documents and reports, and the typed values of rules.
#pragma once

#include <optional>

#include <stipule/caller.hpp>

#include "cel/types.hpp"

namespace stipule::contract {

// Empty unless the value is exactly one of that type.
std::optional<cel::Value> fit(const Scalar& value, const cel::Type& type);
std::optional<cel::Value> fit(const CallerValue& value, const cel::Type& type);

// The same, but also within the width that the type declares.
std::optional<cel::Value> fit_declared(const CallerValue& value, const cel::ColumnType& type);

// The inverse of `fit`. What JSON has no form for becomes text.
Scalar to_scalar(const cel::Value& value, const cel::Type& type);

}  // namespace stipule::contract
