// Schema evolution: checks a new version of a contract against the data that is already stored.
#pragma once

#include "engine/catalog/workspace.hpp"

namespace stipule::engine {

class EngineCore;

// The contract, with the columns that its current version or its parent lacks marked as added.
ContractPtr with_added_columns(const Workspace& workspace, const ContractPtr& contract);

struct CheckedVersion {
  ContractPtr contract;  // It marks as added every column that stored files may lack.
  std::vector<std::string> notes;
};

// Refuses a version that the stored data cannot satisfy.
CheckedVersion check_against_stored(EngineCore& core, const ContractPtr& contract);

}  // namespace stipule::engine
