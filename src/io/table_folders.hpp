// Which files beneath a folder are a table's rows. Contracts and packages go by the same rules, which are Spark's.
#pragma once

#include <string>
#include <string_view>

#include "base/files.hpp"

namespace stipule::io {

// Whether a file or a folder on this relative path is one that readers pass over, such as `_temporary` or `.part.crc`.
bool is_hidden_path(std::string_view path);

// Whether a file starts as Parquet does. Hive, Trino and Athena give their files no ending.
bool starts_as_parquet(const base::Path& file);
constexpr std::string_view kParquetMagic = "PAR1";

// The folders that mark a table format's root, but for Iceberg's `metadata`.
std::vector<std::string> table_format_folders();

// A table format keeps deleted rows in its folder, so reading that as plain Parquet gives wrong rows. These refuse it.
// This one takes the relative path of any file or folder beneath `folder`, hidden ones too, and looks only at the text.
void refuse_table_format_file(const std::string& folder, std::string_view path);
// For a folder on this machine: it looks at that folder, but not beneath it.
void refuse_table_format_at(const base::Path& folder);
// The same, for every folder above a file or a folder.
void refuse_table_format_above(const base::Path& place);

}  // namespace stipule::io
