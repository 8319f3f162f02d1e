// Renders a PolicyPlan as the view that the gate puts under a caller's query.
#pragma once

#include "engine/policy/policy_plan.hpp"
#include "gate/secure_view.hpp"

namespace stipule::engine {

gate::SecureView render_for_duckdb(const db::Session& session, const PolicyPlan& plan);

}  // namespace stipule::engine
