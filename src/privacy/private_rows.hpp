// The `private` shape, applied to a caller's bound plan.
//
// The invariant: between a contract and the aggregate that releases it, each row belongs to one entity, is made from
// that entity's rows and from public ones alone, and can raise no error. An operator that is not known to keep it is
// refused.
#pragma once

#include "privacy/plan_lineage.hpp"

namespace stipule::privacy {

// private_rows.cpp
[[noreturn]] void refuse_private(const PlanLineage& lineage, const RowProvenance& rows, std::string_view why);
// Refuses a use of the rows, and says what is allowed.
[[noreturn]] void refuse_private_use(const PlanLineage& lineage, const RowProvenance& rows, std::string_view use);
// The hidden column that has each row's entity.
ExpressionPtr entity_column(const PlanLineage& lineage, const RowProvenance& rows);
// Marks the rows of a leaf, which has its hidden columns, as private.
void start_private_rows(PlanLineage& lineage, Plan& leaf, RowProvenance& rows);
// Rewrites any operator of one child but a projection. Gives no provenance if it releases the rows.
Provenances take_private_rows(PlanLineage& lineage, Plan& op, RowProvenance rows);

// row_expressions.cpp
// Makes the expression null where it would fail, or refuses it. Gives what is known of its result.
PrivateColumn make_row_local(PlanLineage& lineage, const RowProvenance& rows, ExpressionPtr& expression);
// The facts of a column, through any casts between integer types that keep its values apart. Null for an expression.
const PrivateColumn* facts_of_column(const PlanLineage& lineage, const Expression& expression);
// Leaves out, from a column's public values, those that the condition cannot pass.
void narrow_public_values(PlanLineage& lineage, const Expression& condition);

// private_joins.cpp
RowProvenance join_private_rows(PlanLineage& lineage, Plan& join, std::array<PositionalInput, 2> sides);
// Notes each equality of two references' entities that the condition requires.
void link_entities(const PlanLineage& lineage, EntityRows& rows, const Expression& condition);
void require_joined_on_entity(const PlanLineage& lineage, const RowProvenance& rows);

// private_aggregate.cpp: replaces the aggregate with one that bounds each entity's part, and adds noise.
void release_private_rows(PlanLineage& lineage, Plan& aggregate, const RowProvenance& rows);

}  // namespace stipule::privacy
