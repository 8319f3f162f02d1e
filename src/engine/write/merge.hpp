// Upsert: matches a write's rows with the stored rows that they replace.
#pragma once

#include "engine/write/data_file_builder.hpp"

namespace stipule::engine {

// Checks the merge columns, and gives their names as the row schema spells them.
std::vector<std::string> merge_keys(const contract::Contract& contract, const std::vector<std::string>& names);

// Links the staged files under second names. The commit moves the files, and after a lost race their keys are read
// again.
std::vector<LocatedFile> link_staged_files(const Transaction& transaction, const std::vector<storage::NewFile>& files);

// Refuses a null or repeated key. Gives the join that finds the stored rows which the new files replace.
std::string merge_join_clause(const Transaction& transaction, const std::vector<std::string>& keys,
                              const std::vector<LocatedFile>& kept, const std::vector<db::WrittenFile>& set_aside);

}  // namespace stipule::engine
