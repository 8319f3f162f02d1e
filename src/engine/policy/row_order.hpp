// Partitions and clustering put stored rows in the order of some columns, which that order would give away.
#pragma once

#include "cel/evaluate.hpp"
#include "contract/contract.hpp"
#include "storage/binding.hpp"

namespace stipule::engine {

// Whether the stored order follows a column that is hidden, masked or noised for the caller whose values `facts` gives.
// One that an admit holds to a single value for that caller orders nothing.
bool stored_order_leaks(const contract::Contract& contract, const storage::Snapshot& snapshot, const cel::Facts& facts,
                        const std::vector<const contract::Shape*>& shapes);

// Whether any caller may get another value than the stored one, through a transform or noise.
bool is_masked(const contract::Contract& contract, const std::string& column);

}  // namespace stipule::engine
