// Hive-style partitions: folders named `column=value`.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace stipule::storage {

// Maps column names to values as text.
using HivePartition = std::map<std::string, std::optional<std::string>>;

// Returns one path component, whatever the name and value hold. It throws if that is too long for a folder's name.
std::string partition_folder(const std::string& column, const std::optional<std::string>& value);
// Returns the same text as `partition_folder`, with no limit on its length.
std::string partition_name(const std::string& column, const std::optional<std::string>& value);
// Returns the columns and values of a file's partition folders, outermost first.
std::vector<std::pair<std::string, std::optional<std::string>>> partitions_in_path(const std::string& relative_path);
// The result is keyed by column name in lower case.
HivePartition partition_of(const std::string& relative_path);

}  // namespace stipule::storage
