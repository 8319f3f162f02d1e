#include "storage/hive_partitions.hpp"

#include "base/fail.hpp"
#include "base/strings.hpp"

namespace stipule::storage {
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

std::vector<std::pair<std::string, std::optional<std::string>>> partitions_in_path(const std::string& relative_path) {
  std::vector<std::string> folders = base::split(relative_path, '/');
  folders.pop_back();
  std::vector<std::pair<std::string, std::optional<std::string>>> found;
  for (const std::string& folder : folders) {
    const std::size_t equals = folder.find('=');
    if (equals == std::string::npos) continue;
    const std::string value = folder.substr(equals + 1);
    found.emplace_back(base::percent_decode(folder.substr(0, equals)),
                       value == kHiveNull ? std::nullopt : std::optional(base::percent_decode(value)));
  }
  return found;
}

HivePartition partition_of(const std::string& relative_path) {
  HivePartition partition;
  for (const auto& [column, value] : partitions_in_path(relative_path)) partition[base::lower(column)] = value;
  return partition;
}

}  // namespace stipule::storage
