// Partitioning and clustering put stored rows in the order of some columns, whose values that order would give away.
#pragma once

#include "contract/contract.hpp"

namespace stipule::engine {

struct PolicyPlan;

// Whether the stored order follows a column that is hidden, masked or noised for the plan's caller. A column that an
// admit rule holds to a single value for that caller orders nothing.
bool stored_order_leaks(const PolicyPlan& plan);

// Whether any caller may get another value than the stored one, through a transform or noise.
bool is_masked(const contract::Contract& contract, const std::string& column);

}  // namespace stipule::engine
