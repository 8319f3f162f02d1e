#include "storage/staging.hpp"

#include <map>
#include <thread>

#include "base/hash.hpp"
#include "base/strings.hpp"

namespace stipule::storage {

std::vector<NewFile> Edit::new_files() const {
  std::vector<NewFile> files = added;
  for (const Replacement& each : replacements) files.insert(files.end(), each.files.begin(), each.files.end());
  return files;
}

std::vector<DataFile> Edit::applied_to(const std::vector<DataFile>& before) const {
  std::map<std::string, const Replacement*> replaced;
  for (const Replacement& replacement : replacements) {
    for (const std::string& path : replacement.old_paths) replaced[path] = &replacement;
  }
  std::vector<DataFile> after;
  for (const DataFile& file : before) {
    const auto found = replaced.extract(file.path);
    if (!found && !replaces_all) after.push_back(file);
    if (!found || found.mapped()->old_paths[0] != file.path) continue;
    for (const NewFile& each : found.mapped()->files) after.push_back(each.file);
  }
  // Its rows would come back, or be there twice.
  if (!replaced.empty()) fail(ErrorKind::Execution, "a change would replace a file that the table no longer holds");
  for (const NewFile& each : added) after.push_back(each.file);
  return after;
}

void back_off(int races_lost, const base::Path& location) {
  constexpr int kMostRaces = 50;
  if (races_lost >= kMostRaces) {
    fail(ErrorKind::Conflict, "write conflict: other changes to `{}` got in first {} times; nothing was changed",
         base::printable(location.string()), races_lost);
  }
  const int share = static_cast<unsigned char>(base::random_bytes(1)[0]);
  std::this_thread::sleep_for(std::chrono::microseconds(share * 100 * (races_lost - 1)));
}

}  // namespace stipule::storage
