// Policies: rules that are written once, for every column of their owner's contracts that has a tag.
#pragma once

#include "contract/contract.hpp"
#include "contract/inherit.hpp"

namespace stipule::contract {

// Checks what needs no contract, and gives the source with its functions and lookups pinned. Throws a Compile error.
Source compile_policy(const Source& source, const Catalog& catalog);

// Adds to the document a rule for each tagged column and each rule of a policy for that tag, with the fields and
// lookups that those read. Gives the policies that it took rules from.
std::vector<Source> apply_policies(FlattenedDocument& flattened, const Catalog& catalog, Diagnostics& diagnostics);

// Whether this is the id of a rule that was added for that rule of the policy.
bool is_id_of(const std::string& id, const Document& policy, const Document::Rule& rule);

// Whether two policies have one owner and one name.
bool is_same_policy(const Document& first, const Document& second);
// Gives the policies with `policy` in place of the one that has its owner and name.
std::vector<Source> with_policy(std::vector<Source> policies, const Source& policy);

}  // namespace stipule::contract
