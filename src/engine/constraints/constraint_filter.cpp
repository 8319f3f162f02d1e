#include "engine/constraints/constraint_filter.hpp"

#include <span>

#include "base/strings.hpp"
#include "engine/column_lists.hpp"

namespace stipule::engine {
namespace {

using db::RowMarks;

RowMarks union_of(const std::vector<RowMarks>& all) {
  RowMarks any;
  for (const RowMarks& each : all) any.add(each);
  return any;
}

void remove_files(const std::vector<db::WrittenFile>& files) {
  for (const db::WrittenFile& file : files) base::remove_file(file.path);
}

// Follows one key's reliance as rows go.
class Dependants {
 public:
  Dependants(Reliance reliance, RowMarks& broken) : reliance_(std::move(reliance)), broken_(&broken) {
    std::ranges::sort(reliance_.members);
    std::ranges::sort(reliance_.needs);
    if (!reliance_.members.empty()) standing_.resize(static_cast<std::size_t>(reliance_.members.back().first) + 1);
    for (const auto& [row, group] : reliance_.members) ++standing_[static_cast<std::size_t>(group)];
  }

  template <class Falls>
  void lose(std::int64_t row, const Falls& falls) {
    for (const auto& member : with_first(reliance_.members, row)) {
      if (--standing_[static_cast<std::size_t>(member.second)] > 0) continue;
      for (const auto& need : with_first(reliance_.needs, member.second)) {
        broken_->mark(need.second);
        falls(need.second);
      }
    }
  }

 private:
  static std::span<const db::NumberPairs::value_type> with_first(const db::NumberPairs& pairs, std::int64_t first) {
    return std::ranges::equal_range(pairs, first, {}, &db::NumberPairs::value_type::first);
  }

  Reliance reliance_;
  RowMarks* broken_;
  std::vector<std::int64_t> standing_;  // For each group, how many of its rows are left.
};

// A chain of rows may be as long as the part, so this is no query, which would run once for each link.
void cascade(std::vector<Dependants>& all, const RowMarks& first_gone) {
  RowMarks gone = first_gone;
  std::vector<std::int64_t> waiting;
  const auto falls = [&](std::int64_t row) {
    if (gone.mark(row)) waiting.push_back(row);
  };
  for (std::size_t start = 0; start < first_gone.bits.size(); ++start) {
    if (first_gone.bits[start]) waiting.push_back(static_cast<std::int64_t>(start));
    while (!waiting.empty()) {
      const std::int64_t row = waiting.back();
      waiting.pop_back();
      for (Dependants& each : all) each.lose(row, falls);
    }
  }
}

cel::Schema columns_of(const cel::Schema& schema, const Keys& keys, std::vector<std::string> names) {
  for (const contract::Key& key : keys) {
    if (refers_elsewhere(key)) continue;
    std::ranges::copy(key.is_self_reference ? key.parent_columns : key.columns, std::back_inserter(names));
  }
  cel::Schema columns;
  for (const std::string& name : names) {
    if (cel::find_column(columns, name) == nullptr) columns.push_back(*cel::find_column(schema, name));
  }
  return columns;
}

}  // namespace

KeySieve::KeySieve(Transaction& transaction, KeyCheck& check, Keys keys, const std::vector<std::string>& merge,
                   bool keeps_rows)
    : transaction_(transaction),
      check_(check),
      keys_(std::move(keys)),
      keeps_rows_(keeps_rows),
      key_columns_(columns_of(contract().schema, keys_, merge)),
      layout_(make_layout(merge)),
      set_aside_(transaction.session(), layout_) {}

// Every row that it is given breaks a rule, so it writes none and hands them all back.
db::WriteLayout KeySieve::make_layout(const std::vector<std::string>& merge) {
  const cel::Schema& schema = contract().schema;
  db::WriteLayout layout{.columns = schema,
                         .row_columns = schema.size(),
                         .on_violation = OnWriteViolation::Exclude,
                         .path_prefix = transaction_.new_staging_prefix()};
  const auto add_barrier = [&](const std::string& id) {
    layout.barriers.push_back({id, layout.columns.size()});
    layout.columns.push_back(
        {fmt::format("_stipule_passes{}", layout.barriers.size()), cel::ColumnType::of(cel::Storage::Bool)});
  };
  for (const contract::Check& check : contract().asserts) {
    if (check.bars_rows()) add_barrier(check.id);
  }
  for (const contract::Key& key : keys_) add_barrier(key.id);
  for (const std::string& name : merge)
    layout.key_columns.push_back(static_cast<std::size_t>(cel::find_column(schema, name) - schema.data()));
  return layout;
}

KeySieve::Staged KeySieve::stage(const cel::Schema& columns, const std::string& sql) {
  db::TableWriter writer(
      transaction_.session(),
      {.columns = columns, .row_columns = columns.size(), .path_prefix = transaction_.new_staging_prefix()});
  Staged staged{.count = writer.add(sql).rows_kept};
  staged.files = writer.finish();
  std::vector<SurveyedFile> files;
  files.reserve(staged.files.size());
  for (const db::WrittenFile& file : staged.files) files.push_back({file.path, {.entry = {.rows = file.rows}}});
  staged.rows = numbered_rows(transaction_.session(), columns, std::move(files));
  return staged;
}

std::string KeySieve::earlier_rows() {
  const auto union_from = [&](std::size_t first) {
    std::vector<std::string> selects;
    for (const Staged& run : std::span(runs_).subspan(first)) {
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
  std::optional<Staged> joined;
  if (!key_columns_.empty()) joined = stage(key_columns_, union_from(first));
  for (; runs_.size() > first; runs_.pop_back()) remove_files(runs_.back().files);
  if (!joined) return {};
  runs_.push_back(std::move(*joined));
  return "(" + union_from(0) + ")";
}

std::vector<RowMarks> KeySieve::find_broken(const KeyedRows& rows) {
  std::vector<RowMarks> broken;
  for (const contract::Check& check : contract().asserts) {
    if (!check.bars_rows()) continue;
    cel::SqlWriter sql(transaction_.session().constants());
    sql.on_call_fault(cel::OnCallFault::Fail);
    const std::string passes = sql.value(cel::fold(check.tree, transaction_.target().row_facts()));
    broken.push_back(check_.marks(rows.judged, fmt::format("WHERE NOT ({})", passes)));
  }
  const std::size_t asserts = broken.size();
  check_.find_parents(keys_);
  for (const contract::Key& key : keys_) broken.push_back(check_.broken(key, rows));
  const RowMarks gone = union_of(broken);
  if (gone.count == 0) return broken;
  std::vector<Dependants> dependants;
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    Reliance reliance = check_.reliance(keys_[i], rows, broken[asserts + i]);
    if (!reliance.needs.empty()) dependants.emplace_back(std::move(reliance), broken[asserts + i]);
  }
  cascade(dependants, gone);
  return broken;
}

db::PartOutcome KeySieve::add(const std::string& input, FileMaker& maker) {
  const db::Session& session = transaction_.session();
  KeyedRows rows{.earlier = earlier_rows()};
  Staged part = stage(contract().schema, input);
  rows.judged = part.rows;
  const auto stored = keeps_rows_ ? transaction_.target().binding().snapshot() : nullptr;
  if (stored) rows.stored = check_.stored_rows(*stored);
  const std::vector<RowMarks> broken = find_broken(rows);

  std::vector<std::string> flags;
  flags.reserve(broken.size());
  for (const RowMarks& each : broken) flags.push_back(each.is_unmarked(session));
  const std::string passes = union_of(broken).is_unmarked(session);
  db::PartOutcome outcome = set_aside_.add(fmt::format("SELECT {}, {} FROM {} AS t WHERE NOT {}",
                                                       column_list(base::pluck(contract().schema, &cel::Field::name)),
                                                       fmt::join(flags, ", "), part.rows, passes));
  const std::string kept = fmt::format("SELECT * FROM {} AS t WHERE {}", part.rows, passes);
  outcome.rows_kept = maker.add(kept).rows_kept;
  last_part_ = {std::move(part.files), "(" + kept + ")", outcome.rows_kept};
  return outcome;
}

std::vector<Violation> KeySieve::violations() const {
  const std::vector<std::int64_t> counts = set_aside_.violations();
  std::vector<Violation> found;
  found.reserve(counts.size());
  for (const db::WriteLayout::Barrier& barrier : layout_.barriers)
    found.push_back({barrier.rule, counts[found.size()]});
  std::erase_if(found, [](const Violation& each) { return each.rows == 0; });
  return found;
}

}  // namespace stipule::engine
