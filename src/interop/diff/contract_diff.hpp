// The comparison of two versions that `stipule diff` makes, of their documents and of what callers get.
#pragma once

#include <stipule/bridge.hpp>

#include "contract/diff.hpp"
#include "engine/internal_api.hpp"
#include "interop/import/contract_draft.hpp"

namespace stipule::interop {

// A revision with its ancestors found.
struct ResolvedRevision : contract::ContractChain {
  std::size_t registered = 0;  // How many of its sources came from the workspace, with their functions pinned.
};

std::vector<CallerDiff> compare_rows(const Engine& engine, const ResolvedRevision& before,
                                     const ResolvedRevision& after, const DiffOptions& options);

}  // namespace stipule::interop
