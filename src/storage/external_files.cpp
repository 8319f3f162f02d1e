#include "storage/external_files.hpp"

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "io/table_folders.hpp"

namespace stipule::storage {
namespace {

using Files = std::map<std::string, const ListedFile*>;

// The other tool may mean to replace those rows, or may have taken the first name that was free.
void refuse_reused_name(const DataFile& file, const Files& arrived, const base::Path& location) {
  const auto reused =
      std::ranges::find_if(file.sources, [&](const std::string& path) { return arrived.contains(path); });
  if (reused == file.sources.end()) return;
  const std::string way_out =
      file.sources.size() == 1 ? fmt::format("remove `{}`", base::printable(file.path))
                               : "move it away, `delete` the rows that it replaces, and put it back under another name";
  fail_invalid(
      "another tool has written `{}` in `{}` again, and the earlier rows of that name are now in `{}`, so they could "
      "be "
      "counted twice. If its rows are all new, rename it. If it replaces them, {}",
      base::printable(*reused), base::printable(location.string()), base::printable(file.path), way_out);
}

}  // namespace

std::string writer_of(const std::string& path) {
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
                             const FilesInTransit& in_transit, const base::Path& location) {
  Files arrived;
  for (const ListedFile& file : listed) arrived[file.path] = &file;
  const auto take = [&](const DataFile& file) -> const ListedFile* {
    const auto found = arrived.find(file.path);
    const bool is_there = found != arrived.end() && file.has_version(found->second->version);
    return is_there ? arrived.extract(found).mapped() : nullptr;
  };
  Commit present = recorded;
  present.files.clear();
  for (const DataFile& file : recorded.files) {
    const ListedFile* found = take(file);
    if (found == nullptr || (file.is_external() && io::is_hidden_path(file.path))) continue;
    present.files.push_back(file);
    if (file.is_external()) present.files.back().version = found->version;
  }
  for (const DataFile& file : in_transit.replaced) take(file);
  std::erase_if(arrived, [&](const auto& each) {
    return io::is_hidden_path(each.first) || in_transit.writers.contains(writer_of(each.first));
  });
  for (const DataFile& file : present.files) refuse_reused_name(file, arrived, location);
  present.is_recorded = arrived.empty() && present.files.size() == recorded.files.size();
  if (present.is_recorded) return present;

  present.operation = kExternal;
  present.committed_at.reset();
  for (const auto& [path, file] : arrived) {
    present.files.push_back({.path = path, .version = file->version});
    present.has_external_rows = true;
    if (present.written_at) present.written_at = std::max(*present.written_at, file->modified);
  }
  return present;
}

Commit recording(const Commit* found, const std::vector<DataFile>& files) {
  Commit commit = found != nullptr
                      ? *found
                      : Commit{.files = files, .is_shared = !files.empty(), .has_external_rows = !files.empty()};
  commit.number = found != nullptr ? found->number + 1 : 0;
  commit.id = base::random_uuid();
  commit.operation = kExternal;
  commit.committed_at = base::now();
  commit.is_recorded = true;
  return commit;
}

}  // namespace stipule::storage
