// The aggregate that bounds what one entity adds to a private release. It can raise no error on any row.
//
// What is kept of an entity depends on its own rows alone: not on their order, and not on any other entity.
#pragma once

#include "duckdb/bound_expressions.hpp"
#include "privacy/releases.hpp"

namespace stipule::privacy {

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
