// Writes stored rows again. Every column of their files is carried over, those that no contract reads too.
#pragma once

#include "duckdb/functions/row_bitmap.hpp"
#include "engine/write/transaction.hpp"

namespace stipule::engine {

// The file without the marked rows, and the others in their order.
storage::Replacement rewrite_without(Transaction& transaction, const storage::Snapshot& stored,
                                     const storage::DataFile& file, const db::RowMarks& marks);

// Files of one folder as one run, ordered by these columns and then as they were. They must have one `db::merge_key`.
storage::Replacement rewrite_together(Transaction& transaction, const storage::Snapshot& stored,
                                      const std::vector<storage::DataFile>& files,
                                      const std::vector<std::string>& sorted_by);

// Empty, or ending with a slash.
std::string folder_of(const std::string& path);

}  // namespace stipule::engine
