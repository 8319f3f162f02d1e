#include "storage/partitions.hpp"

#include "base/fail.hpp"
#include "base/strings.hpp"

namespace stipule::storage {
namespace {

constexpr std::string_view kNull = "__HIVE_DEFAULT_PARTITION__";
constexpr std::size_t kLongestFolderName = 255;

}  // namespace

std::string partition_folder(const std::string& column, const std::optional<std::string>& value) {
  std::string encoded = value ? base::percent_encode(*value) : std::string(kNull);
  // Text that readers take for null is kept apart from it by spelling its first letter as an escape.
  if (value && (*value == kNull || base::upper(*value) == "NULL")) {
    encoded = "%" + base::upper(base::hex(encoded.substr(0, 1))) + encoded.substr(1);
  }
  std::string name = base::percent_encode(column) + "=" + encoded;
  if (name.size() > kLongestFolderName) {
    fail_invalid("`{}` is too long to name a partition of `{}`: a folder's name is limited to {} bytes",
                 base::excerpt(value.value_or("")), column, kLongestFolderName);
  }
  return name;
}

Partition partition_of(const std::string& relative_path) {
  std::vector<std::string> folders = base::split(relative_path, '/');
  folders.pop_back();
  Partition partition;
  for (const std::string& folder : folders) {
    const std::size_t equals = folder.find('=');
    if (equals == std::string::npos) continue;
    const std::string value = folder.substr(equals + 1);
    partition[base::lower(base::percent_decode(folder.substr(0, equals)))] =
        value == kNull ? std::nullopt : std::optional(base::percent_decode(value));
  }
  return partition;
}

}  // namespace stipule::storage
