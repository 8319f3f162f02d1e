// Inheritance: merges a chain of contracts into one document. A child can only narrow what its parent allows.
#pragma once

#include <vector>

#include "base/strings.hpp"
#include "contract/document.hpp"

namespace stipule::contract {

struct FlattenedDocument {
  Document document;  // Holds its ancestors' parts, and has no `inherits`.
  // What each document of the chain exposes, the root first.
  std::vector<Document::Declarations> exposed_by_level;
  std::vector<std::optional<std::string>> owner_by_level;
};

inline bool has_one_owner(const FlattenedDocument& flattened) {
  return std::ranges::count(flattened.owner_by_level, flattened.owner_by_level.back()) ==
         std::ssize(flattened.owner_by_level);
}

// `chain` runs from the root to the contract itself.
FlattenedDocument flatten(const std::vector<Document>& chain, Diagnostics& diagnostics);

// These add to what a document has. A name may be restated, but not redefined.
void merge_declarations(Document::Declarations& existing, const Document::Declarations& additions,
                        Diagnostics& diagnostics);
void merge_lookup(std::vector<Document::Lookup>& existing, const Document::Lookup& addition, Diagnostics& diagnostics);

// Finds a declaration or a derivation by its column's name, whatever the letter case.
template <class Named>
const Named* find_named(const std::vector<Named>& all, std::string_view name) {
  const auto found =
      std::ranges::find(all, base::lower(name), [](const Named& each) { return base::lower(each.name.value); });
  return found == all.end() ? nullptr : &*found;
}

}  // namespace stipule::contract
