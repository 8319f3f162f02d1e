#pragma once

#include <vector>

#include "contract/document.hpp"

namespace stipule::contract {

struct Flattened {
  Document document;  // With its ancestors' parts in it, and no `inherits`.
  // What each document of the chain exposes, the root first.
  std::vector<std::vector<Document::Declaration>> exposed_by_level;
};

// `chain` runs from the root to the contract itself.
Flattened flatten(const std::vector<Document>& chain, Diagnostics& diagnostics);

}  // namespace stipule::contract
