// Renders a PolicyPlan as the view that the gate puts under a caller's query.
#pragma once

#include "engine/policy/policy_plan.hpp"
#include "gate/secure_view.hpp"

namespace stipule::engine {

// The view without its SQL, which takes time for each file.
gate::SecureView outline_for_duckdb(const PolicyPlan& plan);
// A view that `numbers_rows` has each stored row's number as its first hidden column, whatever its shapes.
std::string sql_for_duckdb(const db::Session& session, const PolicyPlan& plan, bool numbers_rows = false);

}  // namespace stipule::engine
