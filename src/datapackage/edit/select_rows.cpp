// A condition made of equalities on key columns is answered from hash indexes. Any other condition scans the table.
#include "datapackage/edit/select_rows.hpp"

#include <bit>

#include "base/strings.hpp"
#include "datapackage/frame/selection.hpp"

namespace stipule::edit {
namespace {

using cel::AstKind;
using datapackage::FieldType;
using IndexKey = std::variant<std::int64_t, std::string_view>;

// A chained hash index on one column of the original table. Edits never change the original, so it stays valid.
class HashIndex {
 public:
  HashIndex(db::KeyColumn keys, bool is_text)
      : keys_(std::move(keys)),
        is_text_(is_text),
        first_(std::bit_ceil(keys_.numbers.size() + 1), kNone),
        next_(keys_.numbers.size()) {
    for (std::uint32_t row = 0; row < next_.size(); ++row) {
      if (!keys_.is_null[row]) next_[row] = std::exchange(first_[bucket(key_at(row))], row);
    }
  }

  template <class Use>
  void for_each_row(const IndexKey& key, const Use& use) const {
    for (std::uint32_t row = first_[bucket(key)]; row != kNone; row = next_[row]) {
      if (key_at(row) == key) use(row);
    }
  }

  static constexpr std::uint32_t kNone = std::numeric_limits<std::uint32_t>::max();

 private:
  [[nodiscard]] IndexKey key_at(std::size_t row) const {
    if (!is_text_) return keys_.numbers[row];
    const auto begin = static_cast<std::size_t>(row == 0 ? 0 : keys_.numbers[row - 1]);
    return std::string_view(keys_.texts).substr(begin, static_cast<std::size_t>(keys_.numbers[row]) - begin);
  }

  // Consecutive numbers fall in consecutive buckets, which makes the index quick to build.
  [[nodiscard]] std::size_t bucket(const IndexKey& key) const {
    constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15U;
    const auto* number = std::get_if<std::int64_t>(&key);
    const std::uint64_t hash = number != nullptr ? static_cast<std::uint64_t>(*number)
                                                 : std::hash<std::string_view>()(std::get<std::string_view>(key));
    return (hash + ((hash >> std::countr_zero(first_.size())) * kOdd >> 32U)) & (first_.size() - 1);
  }

  db::KeyColumn keys_;
  bool is_text_;
  std::vector<std::uint32_t> first_;
  std::vector<std::uint32_t> next_;
};

struct IndexLookup {
  const ColumnSlot* slot;
  std::set<IndexKey> keys;
};

bool is_text_key(const ColumnSlot& slot) {
  return slot.sql_type == "VARCHAR" && slot.field.type == FieldType::String && slot.field.format == "default";
}

bool is_integer_key(const ColumnSlot& slot) {
  return slot.field.type == FieldType::Integer &&
         base::is_any_of(slot.sql_type, "BIGINT", "INTEGER", "SMALLINT", "TINYINT");
}

// Returns false unless the condition is `row.NAME == LITERAL`, `row.NAME in [LITERAL, …]`, or an `&&` of those.
bool add_lookups(const cel::AstNode& syntax, const Overlay& table, std::vector<IndexLookup>& lookups) {
  if (syntax.kind != AstKind::Operator) return false;
  if (syntax.name == "&&")
    return std::ranges::all_of(syntax.args, [&](const auto& part) { return add_lookups(part, table, lookups); });
  if (syntax.name != "==" && (syntax.name != "in" || syntax.args[1].kind != AstKind::List)) return false;
  const ColumnSlot* slot =
      base::find_by(table.slots, &ColumnSlot::name, cel::row_column_name(syntax.args[0]).value_or(""));
  if (slot == nullptr || (!is_text_key(*slot) && !is_integer_key(*slot))) return false;
  IndexLookup& lookup = lookups.emplace_back(slot);
  for (const cel::AstNode& item :
       syntax.name == "in" ? std::span(syntax.args[1].args) : std::span(&syntax.args[1], 1)) {
    if (item.kind != AstKind::Literal ||
        item.literal_kind != (is_text_key(*slot) ? cel::TypeKind::String : cel::TypeKind::Int))
      return false;
    lookup.keys.insert(is_text_key(*slot) ? IndexKey(item.value.text()) : IndexKey(item.value.integer()));
  }
  return true;
}

const HashIndex& index_of(const datapackage::OriginalTable& original, const ColumnSlot& slot, const Control& control) {
  const std::scoped_lock lock(original.mutex);
  std::any& cached = original.indexes[slot.id];
  if (!cached.has_value()) {
    const db::Session session = original.parsed->session(control);
    const std::string sql = fmt::format("SELECT CAST(#1 AS {}) FROM ({})", is_text_key(slot) ? "VARCHAR" : "BIGINT",
                                        original.parsed->projected_sql(session, {{slot.name}, true}, control));
    cached.emplace<HashIndex>(db::keys_of(session, sql), is_text_key(slot));
  }
  return std::any_cast<const HashIndex&>(cached);
}

std::optional<IndexKey> key_in(const ColumnSlot& slot, const text::EditedCell& cell) {
  if (cell.kind == text::CellKind::Null || slot.field.is_null_marker(cell.text)) return std::nullopt;
  text::ParsedValue value;
  if (!datapackage::read_cell(slot.field, cell.text, cell.kind, value) || value.is_rounded) return std::nullopt;
  return is_text_key(slot) ? IndexKey(cell.text) : IndexKey(value.integer);
}

text::RowPositions look_up(const Overlay& table, const IndexLookup& lookup, const Control& control) {
  const ColumnSlot& slot = *lookup.slot;
  text::RowPositions rows;
  for (const IndexKey& key : slot.id < table.original->slots.size() ? lookup.keys : std::set<IndexKey>()) {
    index_of(*table.original, slot, control).for_each_row(key, [&](std::int64_t row) {
      const auto position = table.pieces.position_of(row);
      if (position && table.pieces.at(*position).edited_cell(slot.id) == nullptr) rows.push_back(*position);
    });
  }
  table.pieces.for_each_edited(slot.id, [&](std::int64_t position, std::int64_t count, const text::EditedCell& cell) {
    const auto key = key_in(slot, cell);
    for (std::int64_t i = 0; key && lookup.keys.contains(*key) && i < count; ++i) rows.push_back(position + i);
  });
  std::ranges::sort(rows);
  return rows;
}

text::RowPositions matching(const OverlayPtr& table, const std::string& condition, const Control& control) {
  const cel::AstNode syntax = datapackage::parse_condition(condition);
  std::vector<IndexLookup> lookups;
  if (table->original->rows >= HashIndex::kNone || !add_lookups(syntax, *table, lookups)) {
    const datapackage::FramePtr frame = datapackage::overlay_frame(table);
    return datapackage::matching_rows(*frame, {datapackage::cel_predicate(condition, *frame, control)}, true,
                                      control)[0];
  }
  text::RowPositions rows = look_up(*table, lookups[0], control);
  for (const IndexLookup& lookup : std::span(lookups).subspan(1)) {
    const text::RowPositions others = look_up(*table, lookup, control);
    std::erase_if(rows, [&](std::int64_t row) { return !std::ranges::binary_search(others, row); });
  }
  return rows;
}

}  // namespace

text::RowPositions select_rows(const OverlayPtr& table, const RowChoice& choice, const Control& control) {
  table->original->require_unchanged();
  if (const auto* condition = std::get_if<std::string>(&choice)) return matching(table, *condition, control);
  text::RowPositions rows = std::get<text::RowPositions>(choice);
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  if (!rows.empty() && (rows.front() < 0 || rows.back() >= table->pieces.rows())) {
    fail_request("the table has {}, counted from 0, and so no row {}", base::pluralize(table->pieces.rows(), "row"),
                 rows.front() < 0 ? rows.front() : rows.back());
  }
  return rows;
}

}  // namespace stipule::edit
