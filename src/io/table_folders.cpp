#include "io/table_folders.hpp"

#include "base/fail.hpp"
#include "base/strings.hpp"

namespace stipule::io {
namespace {

using base::Path;

struct TableFormatMarker {
  std::string_view name;
  std::string_view format;
};

constexpr std::array kMarkerFolders = {TableFormatMarker{"_delta_log", "a Delta table"},
                                       TableFormatMarker{".hoodie", "a Hudi table"},
                                       TableFormatMarker{"_spark_metadata", "the output of a Spark stream"}};

// Matches `v3.metadata.json` or `00003-<uuid>.metadata.json`, either of which may be compressed.
bool is_iceberg_metadata(std::string_view name) {
  if (name.starts_with('v')) name.remove_prefix(1);
  return !name.empty() && base::is_digit(name[0]) &&
         (name.ends_with(".metadata.json") || name.ends_with(".metadata.json.gz"));
}

// Returns the table format that this name in this parent folder indicates, or an empty string.
std::string_view table_format_of(std::string_view parent, std::string_view name) {
  if (const TableFormatMarker* marker = base::find_by(kMarkerFolders, &TableFormatMarker::name, name))
    return marker->format;
  if (parent == "metadata" && is_iceberg_metadata(name)) return "an Iceberg table";
  if (parent == "manifest" && name.starts_with("manifest-list-")) return "a Paimon table";
  return name.starts_with("ducklake-") && name.ends_with(".parquet") ? "a DuckLake table" : "";
}

}  // namespace

bool is_hidden_path(std::string_view path) {
  return std::ranges::any_of(base::split(path, '/'), [](const std::string& name) {
    const bool is_partition = name.find('=') != std::string::npos;
    return name.starts_with('.') || (name.starts_with('_') && !is_partition) || name.ends_with("._COPYING_");
  });
}

bool starts_as_parquet(const Path& file) {
  const auto opened = base::is_regular_file(file) ? base::File::open_if_present(file) : std::nullopt;
  return opened && opened->size() >= std::ssize(kParquetMagic) &&
         opened->read_at(0, kParquetMagic.size()) == kParquetMagic;
}

std::vector<std::string> table_format_folders() { return base::pluck(kMarkerFolders, &TableFormatMarker::name); }

void refuse_table_format_file(const std::string& folder, std::string_view path) {
  std::string parent;
  for (const std::string& name : base::split(path, '/')) {
    const std::string_view format = table_format_of(std::exchange(parent, name), name);
    if (format.empty()) continue;
    fail_input("`{}` holds {} (see `{}`), whose files include deleted rows, so it cannot be read as plain Parquet{}",
               base::printable(folder), format, base::printable(path),
               format == "an Iceberg table" ? "; a contract can bind it with `iceberg:`"
               : format == "a Delta table"  ? "; a contract can bind it with `delta:`"
                                            : "");
  }
}

void refuse_table_format_at(const Path& folder) {
  // The user may have no permission to read a folder above the data.
  std::error_code ignored;
  for (const TableFormatMarker& marker : kMarkerFolders) {
    if (std::filesystem::is_directory(folder / marker.name, ignored)) refuse_table_format_file(folder, marker.name);
  }
  for (const char* name : {"metadata", "manifest"}) {
    for (const auto& entry : std::filesystem::directory_iterator(folder / name, ignored))
      refuse_table_format_file(folder, (name / entry.path().filename()).string());
  }
}

void refuse_table_format_above(const Path& path) {
  for (Path folder = base::canonical_path(path); folder.has_relative_path();) {
    folder = folder.parent_path();
    refuse_table_format_at(folder);
  }
}

}  // namespace stipule::io
