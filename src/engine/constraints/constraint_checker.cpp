#include "engine/constraints/constraint_checker.hpp"

#include "base/strings.hpp"
#include "engine/column_lists.hpp"

namespace stipule::engine {
namespace {

using contract::KeyConstraint;
using contract::KeyKind;

constexpr std::string_view kFirstRow = "_stipule_first";

// `left` are columns of `t`, and `right` are columns of `right_table`.
std::string equality_predicate(const std::vector<std::string>& left, const std::vector<std::string>& right,
                               std::string_view right_table = "g") {
  std::vector<std::string> tests;
  tests.reserve(left.size());
  for (std::size_t i = 0; i < left.size(); ++i)
    tests.push_back(fmt::format("t.{} = {}.{}", cel::quote_name(left[i]), right_table, cel::quote_name(right[i])));
  return fmt::format("{}", fmt::join(tests, " AND "));
}

// A subquery for these columns of all the tables. It is empty if they all are.
std::string union_of_columns(const std::vector<std::string>& tables, const std::vector<std::string>& columns) {
  std::vector<std::string> selects;
  for (const std::string& table : tables) {
    if (!table.empty()) selects.push_back(fmt::format("SELECT {} FROM {} AS t", column_list(columns), table));
  }
  return selects.empty() ? "" : fmt::format("({})", fmt::join(selects, " UNION ALL "));
}

// `kind` is SEMI or ANTI.
std::string join_clause(std::string_view kind, const std::string& values, const std::vector<std::string>& left_columns,
                        const std::vector<std::string>& right_columns) {
  return values.empty()
             ? ""
             : fmt::format("{} JOIN {} AS g ON {}", kind, values, equality_predicate(left_columns, right_columns));
}

// Each value of the columns, with the number of the first row that has it.
std::string groups_of(const std::string& rows, const std::vector<std::string>& columns) {
  return fmt::format("(SELECT {0}, min(t.{1}) AS {2} FROM {3} AS t GROUP BY {0})", column_list(columns), db::kRowNumber,
                     kFirstRow, rows);
}

}  // namespace

std::string scan_numbered(const db::Session& session, const cel::Schema& schema, std::vector<LocatedFile> files) {
  cel::Schema with_first = schema;
  with_first.push_back({std::string(kFirstRow), cel::ColumnType::of(cel::ColumnKind::Int, 64)});
  std::int64_t rows = 0;
  for (LocatedFile& file : files) {
    file.stats.partition[std::string(kFirstRow)] = std::to_string(rows);
    rows += file.stats.stored_rows();
  }
  return fmt::format("(SELECT {0}, t.{1} + t.{2} AS {2} FROM {3})", column_list(base::pluck(schema, &cel::Field::name)),
                     kFirstRow, db::kRowNumber, scan_files(session, with_first, files));
}

ConstraintChecker::ConstraintChecker(const Workspace& workspace, db::Session session, BoundTable table,
                                     std::vector<std::string> merge)
    : workspace_(&workspace), session_(std::move(session)), table_(std::move(table)), merge_(std::move(merge)) {}

void ConstraintChecker::find_parents(const KeyList& keys) {
  for (const KeyConstraint& key : keys) {
    if (!references_other_table(key)) continue;
    parents_.insert_or_assign(
        key.id, BoundTable(parent_workspace(*workspace_), parent_of(*workspace_, table_.contract(), key)));
  }
}

// A writer holds the manifests' lock here, so a manifest that is out of date is ignored, and not rebuilt.
std::string ConstraintChecker::rows_of(const BoundTable& table, const storage::Snapshot& snapshot) {
  if (snapshot.files().empty()) return {};
  const std::string version = fmt::format("{} {} {}", table.contract().compilation_hash,
                                          fmt::join(base::pluck(snapshot.files(), &storage::DataFile::path), "\n"),
                                          fmt::join(base::pluck(snapshot.files(), &storage::DataFile::deletes), " "));
  auto& [cached_version, rows] = scan_cache_[table.contract().name];
  if (cached_version == version) return rows;
  std::vector<LocatedFile> files;
  if (const auto manifest = table.usable_manifest(snapshot); manifest && describes_files(table, *manifest, snapshot)) {
    files = locate_files(snapshot, *manifest);
  } else {
    for (const storage::DataFile& file : snapshot.files())
      files.push_back(inspect_stored_file(session_, table, snapshot, file));
  }
  rows = scan_numbered(session_, table.contract().schema, std::move(files));
  cached_version = version;
  return rows;
}

db::RowBitmap ConstraintChecker::marks(const std::string& rows, const std::string& clause) const {
  return db::mark_rows(session_,
                       fmt::format("SELECT CAST(0 AS BIGINT), t.{} FROM {} AS t {}", db::kRowNumber, rows, clause))[0];
}

// The SQL differs when the files do, so the same SQL finds the same rows.
const db::RowBitmap& ConstraintChecker::cached_marks(const std::string& name, const std::string& rows,
                                                     const std::string& clause) {
  auto& latest = marks_cache_[name];
  if (latest.first != rows + clause) latest = {rows + clause, clause.empty() ? db::RowBitmap() : marks(rows, clause)};
  return latest.second;
}

std::string ConstraintChecker::without_replaced(const std::string& stored, const std::string& replacing,
                                                const std::string& extra_condition) const {
  if (merge_.empty() || stored.empty() || replacing.empty()) return stored;
  return fmt::format("(SELECT t.* FROM {} AS t ANTI JOIN {} AS g ON {} AND ({}))", stored, replacing,
                     equality_predicate(merge_, merge_), extra_condition);
}

bool ConstraintChecker::replaces_equal_keys(const KeyConstraint& key) const {
  return !merge_.empty() &&
         std::ranges::all_of(merge_, [&](const std::string& name) { return base::contains(key.columns, name); });
}

db::RowBitmap ConstraintChecker::orphans(const KeyConstraint& key, const KeyCheckInput& rows) {
  std::vector<std::string> parents;
  std::shared_ptr<const storage::Snapshot> parent_snapshot;
  if (key.is_self_reference) {
    parents = {rows.candidates, rows.earlier,
               without_replaced(without_replaced(rows.stored, rows.earlier), rows.candidates)};
  } else {
    const BoundTable& parent = parents_.at(key.id);
    parent_snapshot = parent.binding().open_snapshot();
    parents = {rows_of(parent, *parent_snapshot)};
  }
  const std::string absent =
      join_clause("ANTI", union_of_columns(parents, key.parent_columns), key.columns, key.parent_columns);
  return cached_marks("orphans " + key.id, rows.candidates,
                      absent + " WHERE " + for_each_column(key.columns, "t.{0} IS NOT NULL", " AND "));
}

db::RowBitmap ConstraintChecker::find_violations(const KeyConstraint& key, const KeyCheckInput& rows) {
  if (rows.candidates.empty()) return {};
  if (key.kind == KeyKind::Foreign) return orphans(key, rows);
  const std::vector<std::string>& columns = key.columns;
  const std::string repeated =
      fmt::format("(SELECT {0} FROM {1} AS t GROUP BY {0} HAVING count(*) > 1)", column_list(columns), rows.candidates);
  db::RowBitmap found =
      cached_marks("repeats " + key.id, rows.candidates, join_clause("SEMI", repeated, columns, columns));
  if (key.kind == KeyKind::Primary)
    found.add(
        cached_marks("nulls " + key.id, rows.candidates, "WHERE " + for_each_column(columns, "t.{0} IS NULL", " OR ")));
  const std::string surviving_rows =
      replaces_equal_keys(key) ? "" : without_replaced(without_replaced(rows.stored, rows.earlier), rows.candidates);
  found.add(
      cached_marks("taken " + key.id, rows.candidates,
                   join_clause("SEMI", union_of_columns({rows.earlier, surviving_rows}, columns), columns, columns)));
  return found;
}

RowDependencies ConstraintChecker::dependencies(const KeyConstraint& key, const KeyCheckInput& rows,
                                                const db::RowBitmap& broken) const {
  const bool depends_on_merge = key.kind != KeyKind::Foreign && !merge_.empty() && !replaces_equal_keys(key);
  if (!key.is_self_reference && (!depends_on_merge || rows.stored.empty())) return {};
  const std::string stored = without_replaced(rows.stored, rows.earlier);
  const std::string passing_rows =
      fmt::format("(SELECT * FROM {} AS t WHERE {})", rows.candidates, broken.unmarked_sql(session_));
  const std::vector<std::string>& grouped_by = key.is_self_reference ? key.parent_columns : merge_;
  std::string dependent_rows;  // It gives each row's number, and the `referenced` columns of its group.
  std::vector<std::string> referenced = merge_;
  if (key.is_self_reference) {
    // A stored parent stays in some form unless the row that replaces it has another key.
    const std::string surviving_parents = without_replaced(
        stored, rows.candidates, for_each_column(key.parent_columns, "t.{0} IS DISTINCT FROM g.{0}", " OR "));
    referenced = key.columns;
    dependent_rows = fmt::format(
        "(SELECT t.* FROM {} AS t {} WHERE ({}) IS NOT TRUE)", passing_rows,
        join_clause("ANTI", union_of_columns({rows.earlier, surviving_parents}, grouped_by), referenced, grouped_by),
        equality_predicate(referenced, grouped_by, "t"));
  } else {
    // A dependent row takes its key from a stored row that another new row is to replace.
    dependent_rows = fmt::format("(SELECT t.{}, {} FROM {} AS t JOIN {} AS g ON {} WHERE ({}) IS NOT TRUE)",
                                 db::kRowNumber, for_each_column(merge_, "g.{0}", ", "), passing_rows, stored,
                                 equality_predicate(key.columns, key.columns), equality_predicate(merge_, merge_));
  }
  const std::string groups = groups_of(rows.candidates, grouped_by);
  RowDependencies found{.dependents =
                            db::number_pairs(session_, fmt::format("SELECT g.{}, t.{} FROM {} AS t JOIN {} AS g ON {}",
                                                                   kFirstRow, db::kRowNumber, dependent_rows, groups,
                                                                   equality_predicate(referenced, grouped_by)))};
  if (found.dependents.empty()) return found;
  found.group_members = db::number_pairs(
      session_, fmt::format("SELECT t.{}, g.{} FROM {} AS t JOIN {} AS g ON {}", db::kRowNumber, kFirstRow,
                            rows.candidates, groups, equality_predicate(grouped_by, grouped_by)));
  return found;
}

}  // namespace stipule::engine
