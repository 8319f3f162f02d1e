#include "storage/external_files.hpp"

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "io/table_folders.hpp"

namespace stipule::storage {
namespace {

using ListedFilesByPath = std::map<std::string, const ListedFile*>;

// A reused name is ambiguous: the other tool may mean to replace those rows, or may have taken the first free name.
void refuse_reused_name(const DataFile& file, const ListedFilesByPath& new_files, const base::Path& location) {
  const auto reused =
      std::ranges::find_if(file.sources, [&](const std::string& path) { return new_files.contains(path); });
  if (reused == file.sources.end()) return;
  const std::string remedy =
      file.sources.size() == 1 ? fmt::format("remove `{}`", base::printable(file.path))
                               : "move it away, `delete` the rows that it replaces, and put it back under another name";
  fail_state(
      "another tool has written `{}` in `{}` again, and the earlier rows of that name are now in `{}`, so they could "
      "be "
      "counted twice. If its rows are all new, rename it. If it replaces them, {}",
      base::printable(*reused), base::printable(location.string()), base::printable(file.path), remedy);
}

}  // namespace

std::string staging_id_of(const std::string& path) {
  const std::vector<std::string> parts = base::split(path.substr(path.rfind('/') + 1), '-');
  return parts.size() == 3 && parts[0] == "part" ? parts[1] : "";
}

std::vector<DataFile> external_files(const std::vector<ListedFile>& listed) {
  std::vector<DataFile> files;
  for (const ListedFile& file : listed) {
    if (!io::is_hidden_path(file.path)) files.push_back({.path = file.path, .version = file.version});
  }
  return files;
}

Commit with_external_changes(const Commit& recorded, const std::vector<ListedFile>& listed,
                             const InFlightFiles& in_flight, const base::Path& location) {
  ListedFilesByPath new_files;
  for (const ListedFile& file : listed) new_files[file.path] = &file;
  const auto take_match = [&](const DataFile& file) -> const ListedFile* {
    const auto found = new_files.find(file.path);
    const bool is_present = found != new_files.end() && file.matches_version(found->second->version);
    return is_present ? new_files.extract(found).mapped() : nullptr;
  };
  Commit current = recorded;
  current.files.clear();
  for (const DataFile& file : recorded.files) {
    const ListedFile* found = take_match(file);
    if (found == nullptr || (file.is_external() && io::is_hidden_path(file.path))) continue;
    current.files.push_back(file);
    if (file.is_external()) current.files.back().version = found->version;
  }
  for (const DataFile& file : in_flight.replaced) take_match(file);
  std::erase_if(new_files, [&](const auto& each) {
    return io::is_hidden_path(each.first) || in_flight.writers.contains(staging_id_of(each.first));
  });
  for (const DataFile& file : current.files) refuse_reused_name(file, new_files, location);
  current.is_recorded = new_files.empty() && current.files.size() == recorded.files.size();
  if (current.is_recorded) return current;

  current.operation = kExternalOperation;
  current.committed_at.reset();
  current.previous_rows.reset();
  for (const auto& [path, file] : new_files) {
    current.files.push_back({.path = path, .version = file->version});
    current.has_external_rows = true;
    if (current.written_at) current.written_at = std::max(*current.written_at, file->modified);
  }
  return current;
}

Commit external_commit(const Commit* parent, const std::vector<DataFile>& files) {
  Commit commit = parent != nullptr
                      ? *parent
                      : Commit{.files = files, .is_shared = !files.empty(), .has_external_rows = !files.empty()};
  commit.number = parent != nullptr ? parent->number + 1 : 0;
  commit.id = base::random_uuid();
  commit.operation = kExternalOperation;
  commit.committed_at = base::now();
  commit.is_recorded = true;
  return commit;
}

}  // namespace stipule::storage
