// The row filter of the `sample` shape. It is deterministic, so a key is in the same sample on every query.
#pragma once

#include "cel/expr_tree.hpp"

namespace stipule::cel {

// Builds the test that a row is in the sample. The key's text is hashed with FNV-1a into one of a million buckets, and
// the first `fraction` of them are kept. Gives a null pointer for a key whose type has no text.
ExprTree in_sample(const Field& key, double fraction);

}  // namespace stipule::cel
