// A new version of a contract, against the data that is already stored.
#pragma once

#include "engine/core.hpp"
#include "engine/table/bound_table.hpp"

namespace stipule::engine {

// The contract, with the columns that its current version or its parent lacks marked as added.
ContractPtr with_added_columns(const Workspace& workspace, const ContractPtr& contract);

struct Evolved {
  ContractPtr contract;  // With every column that stored files may lack marked as added.
  std::vector<std::string> notes;
};

// Refuses a version that the stored data cannot satisfy.
Evolved check_against_stored(Engine::State& state, const ContractPtr& contract);

}  // namespace stipule::engine
