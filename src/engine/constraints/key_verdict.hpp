// How a table's stored rows stand with its keys. No manifest says so, since that also depends on other tables.
#pragma once

#include "engine/catalog/evolution.hpp"
#include "engine/table/dataset.hpp"

namespace stipule::engine {

// Adds to a verdict how many rows break each key; any at all make it invalid.
void add_key_failures(const std::vector<Violation>& counts, Verdict& verdict);

// Reads every key of the dataset, and of its parents.
void validate_keys(Engine::State& state, const Table& table, const Dataset& dataset, const Control& control,
                   Verdict& verdict);

// Adds the keys that are broken, or cannot be checked. It reads rows only if any have changed since the last time.
void list_broken_keys(Engine::State& state, const Table& table, const Dataset& dataset, Listing& listing);

// Refuses a foreign key that cannot be checked, and notes the new keys that stored rows break.
Evolved with_keys_checked(Engine::State& state, Evolved evolved);

}  // namespace stipule::engine
