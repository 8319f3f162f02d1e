#include "engine/constraints/constraint_filter.hpp"

#include <span>

#include "base/strings.hpp"
#include "engine/column_lists.hpp"

namespace stipule::engine {
namespace {

using db::RowBitmap;

RowBitmap union_of(const std::vector<RowBitmap>& all) {
  RowBitmap any;
  for (const RowBitmap& each : all) any.add(each);
  return any;
}

void remove_files(const std::vector<db::WrittenFile>& files) {
  for (const db::WrittenFile& file : files) base::remove_file(file.path);
}

// Finds the rows that break one key as other rows are rejected.
class DependencyTracker {
 public:
  DependencyTracker(RowDependencies dependencies, RowBitmap& broken)
      : dependencies_(std::move(dependencies)), broken_(&broken) {
    std::ranges::sort(dependencies_.group_members);
    std::ranges::sort(dependencies_.dependents);
    if (!dependencies_.group_members.empty())
      remaining_.resize(static_cast<std::size_t>(dependencies_.group_members.back().first) + 1);
    for (const auto& [row, group] : dependencies_.group_members) ++remaining_[static_cast<std::size_t>(group)];
  }

  template <class OnRejected>
  void remove_row(std::int64_t row, const OnRejected& on_rejected) {
    for (const auto& member : with_first(dependencies_.group_members, row)) {
      if (--remaining_[static_cast<std::size_t>(member.second)] > 0) continue;
      for (const auto& dependent : with_first(dependencies_.dependents, member.second)) {
        broken_->mark(dependent.second);
        on_rejected(dependent.second);
      }
    }
  }

 private:
  static std::span<const db::NumberPairs::value_type> with_first(const db::NumberPairs& pairs, std::int64_t first) {
    return std::ranges::equal_range(pairs, first, {}, &db::NumberPairs::value_type::first);
  }

  RowDependencies dependencies_;
  RowBitmap* broken_;
  std::vector<std::int64_t> remaining_;  // For each group, how many of its rows are left.
};

// Rejects the rows that depend on rejected rows, transitively. A chain may be as long as the part, and SQL would need
// one query for each link.
void cascade(std::vector<DependencyTracker>& all, const RowBitmap& first_rejected) {
  RowBitmap rejected = first_rejected;
  std::vector<std::int64_t> worklist;
  const auto on_rejected = [&](std::int64_t row) {
    if (rejected.mark(row)) worklist.push_back(row);
  };
  for (std::size_t start = 0; start < first_rejected.bits.size(); ++start) {
    if (first_rejected.bits[start]) worklist.push_back(static_cast<std::int64_t>(start));
    while (!worklist.empty()) {
      const std::int64_t row = worklist.back();
      worklist.pop_back();
      for (DependencyTracker& each : all) each.remove_row(row, on_rejected);
    }
  }
}

cel::Schema key_columns_of(const cel::Schema& schema, const KeyList& keys, std::vector<std::string> names) {
  for (const contract::KeyConstraint& key : keys) {
    if (references_other_table(key)) continue;
    std::ranges::copy(key.is_self_reference ? key.parent_columns : key.columns, std::back_inserter(names));
  }
  cel::Schema columns;
  for (const std::string& name : names) {
    if (cel::find_column(columns, name) == nullptr) columns.push_back(*cel::find_column(schema, name));
  }
  return columns;
}

}  // namespace

ConstraintFilter::ConstraintFilter(Transaction& transaction, ConstraintChecker& checker, KeyList keys,
                                   const std::vector<std::string>& merge, bool keeps_rows)
    : transaction_(transaction),
      checker_(checker),
      keys_(std::move(keys)),
      keeps_rows_(keeps_rows),
      key_columns_(key_columns_of(contract().schema, keys_, merge)),
      layout_(make_layout(merge)),
      rejected_writer_(transaction.session(), layout_) {}

// Every row that reaches this writer breaks a rule, so it writes none and hands them all back.
db::WriteLayout ConstraintFilter::make_layout(const std::vector<std::string>& merge) {
  const cel::Schema& schema = contract().schema;
  db::WriteLayout layout{.columns = schema,
                         .row_columns = schema.size(),
                         .on_violation = OnWriteViolation::Exclude,
                         .path_prefix = transaction_.new_staging_prefix()};
  const auto add_barrier = [&](const std::string& id) {
    layout.blocking_rules.push_back({id, layout.columns.size()});
    layout.columns.push_back(
        {fmt::format("_stipule_passes{}", layout.blocking_rules.size()), cel::ColumnType::of(cel::ColumnKind::Bool)});
  };
  for (const contract::CheckRule& check : contract().asserts) {
    if (check.rejects_rows()) add_barrier(check.id);
  }
  for (const contract::KeyConstraint& key : keys_) add_barrier(key.id);
  for (const std::string& name : merge)
    layout.key_columns.push_back(static_cast<std::size_t>(cel::find_column(schema, name) - schema.data()));
  return layout;
}

ConstraintFilter::StagedRows ConstraintFilter::stage(const cel::Schema& columns, const std::string& sql) {
  db::TableFileWriter writer(
      transaction_.session(),
      {.columns = columns, .row_columns = columns.size(), .path_prefix = transaction_.new_staging_prefix()});
  StagedRows staged{.count = writer.add(sql).rows_kept};
  staged.files = writer.finish();
  std::vector<LocatedFile> files;
  files.reserve(staged.files.size());
  for (const db::WrittenFile& file : staged.files) files.push_back({file.path, {.entry = {.rows = file.rows}}});
  staged.rows = scan_numbered(transaction_.session(), columns, std::move(files));
  return staged;
}

std::string ConstraintFilter::earlier_rows() {
  const auto union_from = [&](std::size_t first) {
    std::vector<std::string> selects;
    for (const StagedRows& run : std::span(runs_).subspan(first)) {
      selects.push_back(
          fmt::format("SELECT {} FROM {} AS t", column_list(base::pluck(key_columns_, &cel::Field::name)), run.rows));
    }
    return fmt::format("{}", fmt::join(selects, " UNION ALL "));
  };
  if (!last_part_) return {};
  const std::size_t before = runs_.size();
  runs_.push_back(*std::exchange(last_part_, std::nullopt));
  // Short runs are joined, so that many small parts leave few files to open.
  std::size_t first = before;
  for (std::int64_t rows = runs_.back().count; first > 0 && runs_[first - 1].count <= 2 * rows;)
    rows += runs_[--first].count;
  std::optional<StagedRows> joined;
  if (!key_columns_.empty()) joined = stage(key_columns_, union_from(first));
  for (; runs_.size() > first; runs_.pop_back()) remove_files(runs_.back().files);
  if (!joined) return {};
  runs_.push_back(std::move(*joined));
  return "(" + union_from(0) + ")";
}

std::vector<RowBitmap> ConstraintFilter::find_broken(const KeyCheckInput& rows) {
  std::vector<RowBitmap> broken;
  for (const contract::CheckRule& check : contract().asserts) {
    if (!check.rejects_rows()) continue;
    cel::SqlWriter sql(transaction_.session().constants());
    sql.set_on_call_error(cel::OnCallError::Fail);
    const std::string passes = sql.value(cel::fold(check.tree, transaction_.target().row_context()));
    broken.push_back(checker_.marks(rows.candidates, fmt::format("WHERE NOT ({})", passes)));
  }
  const std::size_t asserts = broken.size();
  checker_.find_parents(keys_);
  for (const contract::KeyConstraint& key : keys_) broken.push_back(checker_.find_violations(key, rows));
  const RowBitmap rejected = union_of(broken);
  if (rejected.count == 0) return broken;
  std::vector<DependencyTracker> trackers;
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    RowDependencies dependencies = checker_.dependencies(keys_[i], rows, broken[asserts + i]);
    if (!dependencies.dependents.empty()) trackers.emplace_back(std::move(dependencies), broken[asserts + i]);
  }
  cascade(trackers, rejected);
  return broken;
}

db::PartOutcome ConstraintFilter::add(const std::string& input, DataFileBuilder& file_builder) {
  const db::Session& session = transaction_.session();
  KeyCheckInput rows{.earlier = earlier_rows()};
  StagedRows part = stage(contract().schema, input);
  rows.candidates = part.rows;
  const auto stored = keeps_rows_ ? transaction_.target().binding().open_snapshot() : nullptr;
  if (stored) rows.stored = checker_.stored_rows(*stored);
  const std::vector<RowBitmap> broken = find_broken(rows);

  std::vector<std::string> flags;
  flags.reserve(broken.size());
  for (const RowBitmap& each : broken) flags.push_back(each.unmarked_sql(session));
  const std::string passes = union_of(broken).unmarked_sql(session);
  db::PartOutcome outcome = rejected_writer_.add(fmt::format(
      "SELECT {}, {} FROM {} AS t WHERE NOT {}", column_list(base::pluck(contract().schema, &cel::Field::name)),
      fmt::join(flags, ", "), part.rows, passes));
  const std::string kept = fmt::format("SELECT * FROM {} AS t WHERE {}", part.rows, passes);
  outcome.rows_kept = file_builder.add(kept).rows_kept;
  last_part_ = {std::move(part.files), "(" + kept + ")", outcome.rows_kept};
  return outcome;
}

std::vector<Violation> ConstraintFilter::violations() const {
  const std::vector<std::int64_t> counts = rejected_writer_.violations();
  std::vector<Violation> found;
  found.reserve(counts.size());
  for (const db::WriteLayout::BlockingRule& barrier : layout_.blocking_rules)
    found.push_back({barrier.rule, counts[found.size()]});
  std::erase_if(found, [](const Violation& each) { return each.rows == 0; });
  return found;
}

}  // namespace stipule::engine
