#include "engine/write/row_removal.hpp"

#include "engine/write/file_rewriter.hpp"

namespace stipule::engine {

Removal::Removal(db::Session session, Table table, std::string match)
    : session_(std::move(session)), table_(std::move(table)), match_(std::move(match)) {}

void Removal::find(const storage::Snapshot& stored) {
  std::map<std::string, Seen> current;
  std::vector<SurveyedFile> unseen;
  for (const storage::DataFile& file : stored.files()) {
    auto known = seen_.extract(file.path);
    if (known && file.has_version(known.mapped().version)) {
      current.insert(std::move(known));
    } else {
      current[file.path].version = file.version;
      unseen.push_back(inspect(session_, table_, stored, file));
    }
  }
  if (!unseen.empty()) {
    auto marks = db::mark_rows(session_, fmt::format("SELECT t.{}, t.{} FROM {} {}", kFileNumber, db::kRowNumber,
                                                     all_rows(session_, table_.contract().schema, unseen), match_));
    for (std::size_t i = 0; i < unseen.size(); ++i) current[unseen[i].facts.entry.path].marks = std::move(marks[i]);
  }
  seen_ = std::move(current);
}

std::vector<storage::Replacement> Removal::prepare(Transaction& transaction, const storage::Snapshot& stored) {
  find(stored);
  std::vector<storage::Replacement> replacements;
  for (const storage::DataFile& file : stored.files()) {
    Seen& seen = seen_.at(file.path);
    if (seen.marks.count == 0) continue;
    if (!seen.replacement) seen.replacement = rewrite_without(transaction, stored, file, seen.marks);
    replacements.push_back(*seen.replacement);
  }
  return replacements;
}

std::int64_t Removal::rows() const {
  std::int64_t rows = 0;
  for (const auto& [path, seen] : seen_) rows += seen.marks.count;
  return rows;
}

std::int64_t Removal::files() const {
  return std::ranges::count_if(seen_, [](const auto& each) { return each.second.marks.count > 0; });
}

}  // namespace stipule::engine
