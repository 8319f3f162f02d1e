#pragma once

#include "cel/expr_tree.hpp"

namespace stipule::cel {

// Whether a row is in a sample: its key as text is hashed with FNV-1a into one of a million buckets, and the first
// ones are kept. Null for a key that has no text.
Tree in_sample(const Field& key, double fraction);

}  // namespace stipule::cel
