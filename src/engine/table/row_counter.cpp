#include "engine/table/row_counter.hpp"

#include "engine/table/manifest_builder.hpp"

namespace stipule::engine {

std::optional<std::int64_t> SnapshotRowCounter::count(const storage::Snapshot& snapshot) {
  std::int64_t rows = 0;
  try {
    for (const storage::DataFile& file : snapshot.files()) {
      const std::pair key(file.path, file.version + file.deletes);
      if (!file.rows && !by_file_.contains(key)) by_file_[key] = read_footer(session_, table_, snapshot, file).rows;
      rows += file.rows ? *file.rows : by_file_.at(key);
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Invalid) throw;
    return {};
  }
  return rows;
}

}  // namespace stipule::engine
