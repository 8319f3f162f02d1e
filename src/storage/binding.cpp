#include "storage/binding.hpp"

namespace stipule::storage {

void Sweep::remove(const base::Path& path) {
  if (base::is_folder(path) && !base::is_link(path)) {
    for (const std::string& name : base::list_names(path)) remove(path / name);
    base::remove_folder_if_empty(path);
    return;
  }
  const auto stamp = base::stamp(path);
  base::remove_file(path);
  files_removed += stamp ? 1 : 0;
  bytes_removed += stamp ? stamp->bytes : 0;
}

}  // namespace stipule::storage
