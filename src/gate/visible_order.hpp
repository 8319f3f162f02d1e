// A view whose stored order would reveal a hidden value is sorted by the columns that the query reads. The order is
// then a function of what the caller may see.
#pragma once

#include "gate/leaf.hpp"

namespace stipule::gate {

// `rows` gives the columns that `leaf` asks of `view`.
Plan in_visible_order(ClientContext& context, const duckdb::LogicalGet& leaf, const SecureView& view, Plan rows);

// The leaf that this aggregate reads, if neither its values nor its errors can depend on that leaf's order; else null.
// Sorting its groups then does as well as sorting the rows, and costs far less.
const duckdb::LogicalGet* leaf_read_in_any_order(const LogicalOperator& op);
Plan in_group_order(Plan aggregate);

}  // namespace stipule::gate
