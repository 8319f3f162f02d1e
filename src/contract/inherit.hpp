// Inheritance: merges a chain of contracts into one document. A child can only narrow what its parent allows.
#pragma once

#include <vector>

#include "contract/document.hpp"

namespace stipule::contract {

struct FlattenedDocument {
  Document document;  // Holds its ancestors' parts, and has no `inherits`.
  // What each document of the chain exposes, the root first.
  std::vector<Document::Declarations> exposed_by_level;
};

// `chain` runs from the root to the contract itself.
FlattenedDocument flatten(const std::vector<Document>& chain, Diagnostics& diagnostics);

}  // namespace stipule::contract
