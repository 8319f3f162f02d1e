// A private group's keys as one blob, which sorts as they do. Neither function can raise an error on any row.
#pragma once

#include <span>

#include "duckdb/bound_expressions.hpp"

namespace stipule::privacy {

using namespace db;

// Equal keys give equal blobs, so a group cannot show the form that one row gave it.
ExpressionPtr encoded_group(ClientContext& context, Expressions keys);
// The last key of the types, which are those that the blob starts with.
ExpressionPtr decoded_key(ClientContext& context, ExpressionPtr group, std::span<const LogicalType> types);

void register_group_key_functions(duckdb::ExtensionLoader& loader);

}  // namespace stipule::privacy
