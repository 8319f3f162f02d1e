// Deletion vectors, which Iceberg and Delta store in the same way: a Roaring bitmap of the deleted positions.
#pragma once

#include "base/row_deletes.hpp"

namespace stipule::storage {

// A vector in a file has its length before it, and its CRC-32 after it.
constexpr std::int64_t kVectorFrameBytes = 8;

// These throw unless the vector is whole, and has exactly `cardinality` positions. `name` is used only in messages.
void decode_deletion_vector(std::string_view vector, std::int64_t cardinality, const std::string& name,
                            const base::RowDeletes::Mark& mark);
void decode_framed_vector(std::string_view framed, std::int64_t cardinality, const std::string& name,
                          const base::RowDeletes::Mark& mark);

}  // namespace stipule::storage
