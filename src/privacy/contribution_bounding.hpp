// The native functions that bound what one entity adds to a private aggregate. None can raise an error on any row.
//
// What is kept of an entity depends on its own rows alone: not on their order, and not on any other entity.
#pragma once

#include <span>

#include "duckdb/bound_expressions.hpp"
#include "privacy/releases.hpp"

namespace stipule::privacy {

// A group's keys as one blob. Equal keys give equal blobs, so a group cannot show the form that one row gave it.
ExpressionPtr encoded_group(ClientContext& context, Expressions keys);
// The last key of the types, which are those that the blob starts with.
ExpressionPtr decoded_key(ClientContext& context, ExpressionPtr group, std::span<const LogicalType> types);

struct BoundedValue {
  std::shared_ptr<Release> release;
  ExpressionPtr value;  // Null for a row that adds nothing.
};

// An aggregate over the rows of one entity. It gives a list of structs, one for each of at most `max_groups` groups:
// the encoded group, and then the entity's total of each value in its release's steps.
ExpressionPtr bounded_contributions(Connection& connection, std::int64_t max_groups, ExpressionPtr entity,
                                    ExpressionPtr group, std::vector<BoundedValue> values);

void register_contribution_functions(duckdb::ExtensionLoader& loader);

}  // namespace stipule::privacy
