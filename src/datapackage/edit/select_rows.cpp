// A condition that only names keys is answered from an index of their columns. Any other takes a read of the table.
#include "datapackage/edit/select_rows.hpp"

#include <bit>

#include "base/strings.hpp"
#include "datapackage/frame/selection.hpp"

namespace stipule::edit {
namespace {

using cel::Form;
using datapackage::FieldType;
using Key = std::variant<std::int64_t, std::string_view>;

// Of one column of the original, so edits never change it.
class KeyIndex {
 public:
  KeyIndex(db::KeyColumn keys, bool is_text)
      : keys_(std::move(keys)),
        is_text_(is_text),
        first_(std::bit_ceil(keys_.numbers.size() + 1), kNone),
        next_(keys_.numbers.size()) {
    for (std::uint32_t row = 0; row < next_.size(); ++row) {
      if (!keys_.is_null[row]) next_[row] = std::exchange(first_[bucket(key_at(row))], row);
    }
  }

  template <class Use>
  void for_each_row(const Key& key, const Use& use) const {
    for (std::uint32_t row = first_[bucket(key)]; row != kNone; row = next_[row]) {
      if (key_at(row) == key) use(row);
    }
  }

  static constexpr std::uint32_t kNone = std::numeric_limits<std::uint32_t>::max();

 private:
  [[nodiscard]] Key key_at(std::size_t row) const {
    if (!is_text_) return keys_.numbers[row];
    const auto begin = static_cast<std::size_t>(row == 0 ? 0 : keys_.numbers[row - 1]);
    return std::string_view(keys_.texts).substr(begin, static_cast<std::size_t>(keys_.numbers[row]) - begin);
  }

  // Numbers that follow each other fall in buckets that do, which is quick to fill.
  [[nodiscard]] std::size_t bucket(const Key& key) const {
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

struct Lookup {
  const Slot* slot;
  std::set<Key> keys;
};

bool holds_texts(const Slot& slot) {
  return slot.sql_type == "VARCHAR" && slot.field.type == FieldType::String && slot.field.format == "default";
}

bool holds_integers(const Slot& slot) {
  return slot.field.type == FieldType::Integer &&
         base::is_any_of(slot.sql_type, "BIGINT", "INTEGER", "SMALLINT", "TINYINT");
}

// False unless it is `row.NAME == LITERAL`, `row.NAME in [LITERAL, …]`, or several such joined by `&&`.
bool add_lookups(const cel::Syntax& syntax, const Overlay& table, std::vector<Lookup>& lookups) {
  if (syntax.form != Form::Operator) return false;
  if (syntax.name == "&&")
    return std::ranges::all_of(syntax.args, [&](const auto& part) { return add_lookups(part, table, lookups); });
  if (syntax.name != "==" && (syntax.name != "in" || syntax.args[1].form != Form::List)) return false;
  const Slot* slot = base::find_by(table.slots, &Slot::name, cel::column_in(syntax.args[0]).value_or(""));
  if (slot == nullptr || (!holds_texts(*slot) && !holds_integers(*slot))) return false;
  Lookup& lookup = lookups.emplace_back(slot);
  for (const cel::Syntax& item : syntax.name == "in" ? std::span(syntax.args[1].args) : std::span(&syntax.args[1], 1)) {
    if (item.form != Form::Literal || item.kind != (holds_texts(*slot) ? cel::Kind::String : cel::Kind::Int))
      return false;
    lookup.keys.insert(holds_texts(*slot) ? Key(item.value.text()) : Key(item.value.integer()));
  }
  return true;
}

const KeyIndex& index_of(const datapackage::Original& original, const Slot& slot, const Control& control) {
  const std::scoped_lock lock(original.mutex);
  std::any& known = original.indexes[slot.id];
  if (!known.has_value()) {
    const db::Session session = original.parsed->session(control);
    const std::string sql = fmt::format("SELECT CAST(#1 AS {}) FROM ({})", holds_texts(slot) ? "VARCHAR" : "BIGINT",
                                        original.parsed->part_sql(session, {{slot.name}, true}, control));
    known.emplace<KeyIndex>(db::keys_of(session, sql), holds_texts(slot));
  }
  return std::any_cast<const KeyIndex&>(known);
}

std::optional<Key> key_in(const Slot& slot, const text::OwnCell& cell) {
  if (cell.kind == text::CellKind::Null || slot.field.is_null_marker(cell.text)) return std::nullopt;
  text::Value value;
  if (!datapackage::read_cell(slot.field, cell.text, cell.kind, value) || value.is_rounded) return std::nullopt;
  return holds_texts(slot) ? Key(cell.text) : Key(value.whole);
}

text::Positions look_up(const Overlay& table, const Lookup& lookup, const Control& control) {
  const Slot& slot = *lookup.slot;
  text::Positions rows;
  for (const Key& key : slot.id < table.original->slots.size() ? lookup.keys : std::set<Key>()) {
    index_of(*table.original, slot, control).for_each_row(key, [&](std::int64_t row) {
      const auto position = table.pieces.position_of(row);
      if (position && table.pieces.at(*position).own(slot.id) == nullptr) rows.push_back(*position);
    });
  }
  table.pieces.for_each_own(slot.id, [&](std::int64_t position, std::int64_t count, const text::OwnCell& cell) {
    const auto key = key_in(slot, cell);
    for (std::int64_t i = 0; key && lookup.keys.contains(*key) && i < count; ++i) rows.push_back(position + i);
  });
  std::ranges::sort(rows);
  return rows;
}

text::Positions matching(const OverlayPtr& table, const std::string& condition, const Control& control) {
  const cel::Syntax syntax = datapackage::parse_condition(condition);
  std::vector<Lookup> lookups;
  if (table->original->rows >= KeyIndex::kNone || !add_lookups(syntax, *table, lookups)) {
    const datapackage::FramePtr frame = datapackage::overlay_frame(table);
    return datapackage::passing(*frame, {datapackage::cel_test(condition, *frame, control)}, true, control)[0];
  }
  text::Positions rows = look_up(*table, lookups[0], control);
  for (const Lookup& lookup : std::span(lookups).subspan(1)) {
    const text::Positions others = look_up(*table, lookup, control);
    std::erase_if(rows, [&](std::int64_t row) { return !std::ranges::binary_search(others, row); });
  }
  return rows;
}

}  // namespace

text::Positions chosen_rows(const OverlayPtr& table, const RowChoice& choice, const Control& control) {
  table->original->require_unchanged();
  if (const auto* condition = std::get_if<std::string>(&choice)) return matching(table, *condition, control);
  text::Positions rows = std::get<text::Positions>(choice);
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  if (!rows.empty() && (rows.front() < 0 || rows.back() >= table->pieces.rows())) {
    fail_invalid("the table has {}, counted from 0, and so no row {}", base::counted(table->pieces.rows(), "row"),
                 rows.front() < 0 ? rows.front() : rows.back());
  }
  return rows;
}

}  // namespace stipule::edit
