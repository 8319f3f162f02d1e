// Rewrites stored files. Every column is carried over, including those that no contract reads.
#pragma once

#include "duckdb/functions/row_bitmap.hpp"
#include "engine/write/transaction.hpp"

namespace stipule::engine {

// Rewrites a file without the marked rows. The others keep their order.
storage::FileReplacement rewrite_without(Transaction& transaction, const storage::Snapshot& stored,
                                         const storage::DataFile& file, const db::RowBitmap& marks);

// Merges files of one folder, sorted by these columns and then in their old order. The files must have the same
// `db::merge_key`.
storage::FileReplacement rewrite_together(Transaction& transaction, const storage::Snapshot& stored,
                                          const std::vector<storage::DataFile>& files,
                                          const std::vector<std::string>& sorted_by);

// The folder of a relative path: empty, or ending with a slash.
std::string folder_of(const std::string& path);

}  // namespace stipule::engine
