// Checks a table's stored rows against its keys. No manifest holds the result, since it also depends on other tables.
#pragma once

#include "engine/catalog/evolution.hpp"
#include "engine/table/dataset.hpp"

namespace stipule::engine {

// Adds to a verdict how many rows break each key; any at all make it invalid.
void add_key_failures(const std::vector<Violation>& counts, Verdict& verdict);

// Reads every key of the dataset, and of its parents.
void validate_keys(EngineCore& core, const BoundTable& table, const Dataset& dataset, const Control& control,
                   Verdict& verdict);

// Adds to a listing the keys that are broken, or cannot be checked. It reads rows only if any have changed since the
// last time.
void list_broken_keys(EngineCore& core, const BoundTable& table, const Dataset& dataset, Listing& listing);

// Refuses a foreign key that cannot be checked, and notes the new keys that stored rows break.
CheckedVersion with_keys_checked(EngineCore& core, CheckedVersion checked);

}  // namespace stipule::engine
