#include "formats/hive_partitions.hpp"

#include "base/fail.hpp"
#include "base/strings.hpp"

namespace stipule::formats {
namespace {

constexpr std::string_view kHiveNull = "__HIVE_DEFAULT_PARTITION__";
constexpr std::size_t kMaxFolderNameBytes = 255;

}  // namespace

std::string partition_name(const std::string& column, const std::optional<std::string>& value) {
  std::string encoded = value ? base::percent_encode(*value) : std::string(kHiveNull);
  // Text that readers take for null has its first letter percent-encoded, to keep it apart from a real null.
  if (value && (*value == kHiveNull || base::upper(*value) == "NULL")) {
    encoded = "%" + base::upper(base::hex(encoded.substr(0, 1))) + encoded.substr(1);
  }
  return base::percent_encode(column) + "=" + encoded;
}

std::string partition_folder(const std::string& column, const std::optional<std::string>& value) {
  std::string name = partition_name(column, value);
  if (name.size() > kMaxFolderNameBytes) {
    fail_for_caller(ErrorCode::InvalidInput,
                    "`{}` is too long to name a partition of `{}`: a folder's name is limited to {} bytes",
                    base::excerpt(value.value_or("")), column, kMaxFolderNameBytes);
  }
  return name;
}

PartitionColumns partitions_in_path(const std::string& relative_path) {
  std::vector<std::string> folders = base::split(relative_path, '/');
  folders.pop_back();
  PartitionColumns found;
  for (const std::string& folder : folders) {
    const std::size_t equals = folder.find('=');
    if (equals == std::string::npos) continue;
    if (!base::is_utf8(base::percent_decode(folder)))
      fail_input("the folder {} is not named in UTF-8", base::backquoted(folder));
    const std::string value = folder.substr(equals + 1);
    found.emplace_back(
        base::percent_decode(folder.substr(0, equals)),
        base::is_any_of(value, kHiveNull, "NULL") ? std::nullopt : std::optional(base::percent_decode(value)));
  }
  return found;
}

std::vector<std::string> partition_values(const std::vector<PartitionColumns>& files, const std::string& column) {
  std::vector<std::string> values;
  for (const PartitionColumns& file : files) {
    for (const auto& [name, value] : file) {
      if (name == column && value) values.push_back(*value);
    }
  }
  return values;
}

HivePartition partition_of(const std::string& relative_path) {
  // A query asks this of every file, and splitting a path is slow.
  if (relative_path.find('/') == std::string::npos) return {};
  HivePartition partition;
  for (const auto& [column, value] : partitions_in_path(relative_path)) partition[base::lower(column)] = value;
  return partition;
}

}  // namespace stipule::formats
