#include "engine/write/row_removal.hpp"

#include "engine/write/file_rewriter.hpp"

namespace stipule::engine {

RowRemoval::RowRemoval(db::Session session, BoundTable table, std::string match)
    : session_(std::move(session)), table_(std::move(table)), match_(std::move(match)) {}

void RowRemoval::find(const storage::Snapshot& stored) {
  std::map<std::string, ScannedFile> current;
  std::vector<LocatedFile> unscanned;
  for (const storage::DataFile& file : stored.files()) {
    auto previous = scanned_.extract(file.path);
    if (previous && file.has_rows_of(previous.mapped().file)) {
      current.insert(std::move(previous));
    } else {
      current[file.path].file = file;
      unscanned.push_back(inspect_stored_file(session_, table_, stored, file));
    }
  }
  if (!unscanned.empty()) {
    auto marks =
        db::mark_rows(session_, fmt::format("SELECT t.{}, t.{} FROM {} {}", kFileNumber, db::kRowNumber,
                                            scan_files(session_, table_.contract().schema, unscanned), match_));
    for (std::size_t i = 0; i < unscanned.size(); ++i)
      current[unscanned[i].stats.entry.path].marks = std::move(marks[i]);
  }
  scanned_ = std::move(current);
}

std::vector<storage::FileReplacement> RowRemoval::prepare(Transaction& transaction, const storage::Snapshot& stored) {
  find(stored);
  std::vector<storage::FileReplacement> replacements;
  for (const storage::DataFile& file : stored.files()) {
    ScannedFile& scanned = scanned_.at(file.path);
    if (scanned.marks.count == 0) continue;
    if (!scanned.replacement) scanned.replacement = rewrite_without(transaction, stored, file, scanned.marks);
    replacements.push_back(*scanned.replacement);
  }
  return replacements;
}

std::int64_t RowRemoval::rows() const {
  std::int64_t rows = 0;
  for (const auto& [path, scanned] : scanned_) rows += scanned.marks.count;
  return rows;
}

std::int64_t RowRemoval::files() const {
  return std::ranges::count_if(scanned_, [](const auto& each) { return each.second.marks.count > 0; });
}

}  // namespace stipule::engine
