#include "engine/constraints/constraint_checker.hpp"

#include "base/strings.hpp"
#include "engine/column_lists.hpp"

namespace stipule::engine {
namespace {

using contract::Key;
using contract::KeyKind;
using Names = std::vector<std::string>;

constexpr std::string_view kFirstRow = "_stipule_first";

// `left` are columns of `t`, and `right` of `g`.
std::string are_equal(const Names& left, const Names& right, std::string_view right_table = "g") {
  Names tests;
  for (std::size_t i = 0; i < left.size(); ++i)
    tests.push_back(fmt::format("t.{} = {}.{}", cel::quote_name(left[i]), right_table, cel::quote_name(right[i])));
  return fmt::format("{}", fmt::join(tests, " AND "));
}

// Empty if all of the tables are.
std::string values_in(const Names& tables, const Names& columns) {
  Names selects;
  for (const std::string& table : tables) {
    if (!table.empty()) selects.push_back(fmt::format("SELECT {} FROM {} AS t", column_list(columns), table));
  }
  return selects.empty() ? "" : fmt::format("({})", fmt::join(selects, " UNION ALL "));
}

// `kind` is SEMI or ANTI.
std::string join(std::string_view kind, const std::string& values, const Names& own, const Names& theirs) {
  return values.empty() ? "" : fmt::format("{} JOIN {} AS g ON {}", kind, values, are_equal(own, theirs));
}

// Each value of the columns, with the number of the first row that has it.
std::string groups_of(const std::string& rows, const Names& columns) {
  return fmt::format("(SELECT {0}, min(t.{1}) AS {2} FROM {3} AS t GROUP BY {0})", column_list(columns), db::kRowNumber,
                     kFirstRow, rows);
}

}  // namespace

std::string numbered_rows(const db::Session& session, const cel::Schema& schema, std::vector<SurveyedFile> files) {
  cel::Schema with_first = schema;
  with_first.push_back({std::string(kFirstRow), cel::ColumnType::of(cel::Storage::Int, 64)});
  std::int64_t rows = 0;
  for (SurveyedFile& file : files) {
    file.facts.partition[std::string(kFirstRow)] = std::to_string(rows);
    rows += file.facts.entry.rows;
  }
  return fmt::format("(SELECT {0}, t.{1} + t.{2} AS {2} FROM {3})", column_list(base::pluck(schema, &cel::Field::name)),
                     kFirstRow, db::kRowNumber, all_rows(session, with_first, files));
}

KeyCheck::KeyCheck(const Workspace& workspace, db::Session session, Table table, Names merge)
    : workspace_(&workspace), session_(std::move(session)), table_(std::move(table)), merge_(std::move(merge)) {}

void KeyCheck::find_parents(const Keys& keys) {
  for (const Key& key : keys) {
    if (!refers_elsewhere(key)) continue;
    parents_.insert_or_assign(key.id,
                              Table(home_of_parents(*workspace_), parent_of(*workspace_, table_.contract(), key)));
  }
}

// A writer comes here with the manifests' lock, so a manifest that is out of date is passed over, not rebuilt.
std::string KeyCheck::rows_of(const Table& table, const storage::Snapshot& snapshot) {
  if (snapshot.files().empty()) return {};
  const std::string version = fmt::format("{} {}", table.contract().compilation_hash,
                                          fmt::join(base::pluck(snapshot.files(), &storage::DataFile::path), "\n"));
  auto& [known_version, rows] = tables_[table.contract().name];
  if (known_version == version) return rows;
  std::vector<SurveyedFile> files;
  if (const auto manifest = table.usable_manifest(snapshot); manifest && describes_files(*manifest, snapshot)) {
    files = located(snapshot, *manifest);
  } else {
    for (const storage::DataFile& file : snapshot.files()) files.push_back(inspect(session_, table, snapshot, file));
  }
  rows = numbered_rows(session_, table.contract().schema, std::move(files));
  known_version = version;
  return rows;
}

db::RowMarks KeyCheck::marks(const std::string& rows, const std::string& clause) const {
  return db::mark_rows(session_,
                       fmt::format("SELECT CAST(0 AS BIGINT), t.{} FROM {} AS t {}", db::kRowNumber, rows, clause))[0];
}

// Other files make other SQL, so the same SQL finds the same rows.
const db::RowMarks& KeyCheck::remembered(const std::string& name, const std::string& rows, const std::string& clause) {
  auto& latest = findings_[name];
  if (latest.first != rows + clause) latest = {rows + clause, clause.empty() ? db::RowMarks() : marks(rows, clause)};
  return latest.second;
}

std::string KeyCheck::unreplaced(const std::string& stored, const std::string& by, const std::string& also) const {
  if (merge_.empty() || stored.empty() || by.empty()) return stored;
  return fmt::format("(SELECT t.* FROM {} AS t ANTI JOIN {} AS g ON {} AND ({}))", stored, by,
                     are_equal(merge_, merge_), also);
}

bool KeyCheck::replaces_equal_keys(const Key& key) const {
  return !merge_.empty() &&
         std::ranges::all_of(merge_, [&](const std::string& name) { return base::contains(key.columns, name); });
}

db::RowMarks KeyCheck::orphans(const Key& key, const KeyedRows& rows) {
  Names parents;
  std::shared_ptr<const storage::Snapshot> held;
  if (key.is_self_reference) {
    parents = {rows.judged, rows.earlier, unreplaced(unreplaced(rows.stored, rows.earlier), rows.judged)};
  } else {
    const Table& parent = parents_.at(key.id);
    held = parent.binding().snapshot();
    parents = {rows_of(parent, *held)};
  }
  const std::string absent = join("ANTI", values_in(parents, key.parent_columns), key.columns, key.parent_columns);
  return remembered("orphans " + key.id, rows.judged,
                    absent + " WHERE " + for_each_column(key.columns, "t.{0} IS NOT NULL", " AND "));
}

db::RowMarks KeyCheck::broken(const Key& key, const KeyedRows& rows) {
  if (rows.judged.empty()) return {};
  if (key.kind == KeyKind::Foreign) return orphans(key, rows);
  const Names& columns = key.columns;
  const std::string repeated =
      fmt::format("(SELECT {0} FROM {1} AS t GROUP BY {0} HAVING count(*) > 1)", column_list(columns), rows.judged);
  db::RowMarks found = remembered("repeats " + key.id, rows.judged, join("SEMI", repeated, columns, columns));
  if (key.kind == KeyKind::Primary)
    found.add(remembered("nulls " + key.id, rows.judged, "WHERE " + for_each_column(columns, "t.{0} IS NULL", " OR ")));
  const std::string staying =
      replaces_equal_keys(key) ? "" : unreplaced(unreplaced(rows.stored, rows.earlier), rows.judged);
  found.add(remembered("taken " + key.id, rows.judged,
                       join("SEMI", values_in({rows.earlier, staying}, columns), columns, columns)));
  return found;
}

Reliance KeyCheck::reliance(const Key& key, const KeyedRows& rows, const db::RowMarks& broken) const {
  const bool waits_on_merge = key.kind != KeyKind::Foreign && !merge_.empty() && !replaces_equal_keys(key);
  if (!key.is_self_reference && (!waits_on_merge || rows.stored.empty())) return {};
  const std::string stored = unreplaced(rows.stored, rows.earlier);
  const std::string sound = fmt::format("(SELECT * FROM {} AS t WHERE {})", rows.judged, broken.is_unmarked(session_));
  const Names& grouped_by = key.is_self_reference ? key.parent_columns : merge_;
  std::string needy;  // Gives a row's number, and as `wanted` the values of the group that it needs.
  Names wanted = merge_;
  if (key.is_self_reference) {
    // A stored parent stays in some form unless the row that replaces it has another key.
    const std::string lasting =
        unreplaced(stored, rows.judged, for_each_column(key.parent_columns, "t.{0} IS DISTINCT FROM g.{0}", " OR "));
    wanted = key.columns;
    needy = fmt::format("(SELECT t.* FROM {} AS t {} WHERE ({}) IS NOT TRUE)", sound,
                        join("ANTI", values_in({rows.earlier, lasting}, grouped_by), wanted, grouped_by),
                        are_equal(wanted, grouped_by, "t"));
  } else {
    // It takes its key from a stored row that another row is to replace.
    needy = fmt::format("(SELECT t.{}, {} FROM {} AS t JOIN {} AS g ON {} WHERE ({}) IS NOT TRUE)", db::kRowNumber,
                        for_each_column(merge_, "g.{0}", ", "), sound, stored, are_equal(key.columns, key.columns),
                        are_equal(merge_, merge_));
  }
  const std::string groups = groups_of(rows.judged, grouped_by);
  Reliance found{
      .needs = db::number_pairs(session_, fmt::format("SELECT g.{}, t.{} FROM {} AS t JOIN {} AS g ON {}", kFirstRow,
                                                      db::kRowNumber, needy, groups, are_equal(wanted, grouped_by)))};
  if (found.needs.empty()) return found;
  found.members =
      db::number_pairs(session_, fmt::format("SELECT t.{}, g.{} FROM {} AS t JOIN {} AS g ON {}", db::kRowNumber,
                                             kFirstRow, rows.judged, groups, are_equal(grouped_by, grouped_by)));
  return found;
}

}  // namespace stipule::engine
