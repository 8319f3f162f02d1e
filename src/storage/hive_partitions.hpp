// Folders named `column=value`.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace stipule::storage {

// Column names to values, as text.
using Partition = std::map<std::string, std::optional<std::string>>;

// One path component, whatever the name and value hold.
std::string partition_folder(const std::string& column, const std::optional<std::string>& value);
// The same, but of any length.
std::string partition_name(const std::string& column, const std::optional<std::string>& value);
// From the outermost folder.
std::vector<std::pair<std::string, std::optional<std::string>>> partitions_along(const std::string& relative_path);
// Keyed by the column's name in lower case.
Partition partition_of(const std::string& relative_path);

}  // namespace stipule::storage
