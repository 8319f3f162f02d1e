// Decides which files under a folder hold a table's rows. Contracts and packages follow the same rules, which are
// Spark's.
#pragma once

#include <string>
#include <string_view>

#include "base/files.hpp"

namespace stipule::io {

// Whether readers skip a file or a folder on this relative path, such as `_temporary` or `.part.crc`.
bool is_hidden_path(std::string_view path);

// Whether a file starts with Parquet's magic bytes. Hive, Trino and Athena give their files no extension.
bool starts_as_parquet(const base::Path& file);
constexpr std::string_view kParquetMagic = "PAR1";

// Returns the folders that mark a table format's root, except Iceberg's `metadata`.
std::vector<std::string> table_format_folders();

// A table format keeps deleted rows in its folder, so reading the folder as plain Parquet gives wrong rows. The three
// functions below throw if they find such a format.
// This one checks only the text of a path relative to `folder`, which may be of any file or folder, hidden or not.
void refuse_table_format_file(const std::string& folder, std::string_view path);
// Checks one local folder, without descending into it.
void refuse_table_format_at(const base::Path& folder);
// Checks every local folder above `path`.
void refuse_table_format_above(const base::Path& path);

}  // namespace stipule::io
