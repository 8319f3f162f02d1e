// The keys of a write that replaces stored rows.
#pragma once

#include "engine/write/data_file_builder.hpp"

namespace stipule::engine {

// The columns' names as the row schema spells them.
std::vector<std::string> merge_keys(const contract::Contract& contract, const std::vector<std::string>& names);

// The new files under second names. The commit moves them, and after a lost race their keys are read again.
std::vector<SurveyedFile> lasting_files(const Transaction& transaction, const std::vector<storage::NewFile>& files);

// Refuses a null or repeated key. Gives the join that finds the stored rows which the new files replace.
std::string match_of_keys(const Transaction& transaction, const std::vector<std::string>& keys,
                          const std::vector<SurveyedFile>& kept, const std::vector<db::WrittenFile>& set_aside);

}  // namespace stipule::engine
