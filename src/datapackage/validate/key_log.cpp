#include "datapackage/validate/key_log.hpp"

#include "base/strings.hpp"
#include "datapackage/validate/key_set.hpp"
#include "text/parse_value.hpp"

namespace stipule::datapackage {
namespace {

using text::CellState;

// An allowance for the memory that a key takes in the sets that check it.
constexpr std::size_t kSetBytesPerKey = 48;

bool are_numbers(const SchemaField& field, const text::ParsedColumn& column) {
  if (!base::is_any_of(field.type, FieldType::Integer, FieldType::Year)) return false;
  for (std::size_t row = 0; row < column.states.size(); ++row) {
    if (column.values[row].is_rounded && column.states[row] == CellState::Valid) return false;
  }
  return true;
}

}  // namespace

KeyValue KeyValue::of(std::string_view text) {
  const bool may_be_number =
      !text.empty() && (base::is_digit(text[0]) || text[0] == '-') && !text::looks_like_code(text) && text != "-0";
  const auto number = may_be_number ? text::parse_int(text) : std::nullopt;
  return {number.value_or(0), text, number.has_value()};
}

Names key_parts(std::string_view key) {
  Names parts;
  while (!key.empty()) {
    const std::size_t colon = key.find(':');
    parts.emplace_back(key.substr(colon + 1, text::parse_uint(key.substr(0, colon)).value()));
    key.remove_prefix(colon + 1 + parts.back().size());
  }
  return parts;
}

void KeyBlock::add_text(std::string_view key) {
  texts_ += key;
  ends_.push_back(texts_.size());
}

void KeyBlock::fill(const TableBatch& batch, const std::vector<const SchemaField*>& fields,
                    const std::vector<const text::ParsedColumn*>& columns) {
  const std::size_t rows = batch.rows.size();
  const bool has_all = std::ranges::all_of(columns, &text::ParsedColumn::is_all_valid);
  const bool as_numbers = columns.size() == 1 && are_numbers(*fields[0], *columns[0]);
  as_numbers ? numbers_.reserve(rows) : ends_.reserve(rows);
  std::string joined;
  for (std::size_t row = 0; row < rows; ++row) {
    if (!has_all) {
      if (std::ranges::any_of(
              columns, [&](const text::ParsedColumn* column) { return column->states[row] != CellState::Valid; }))
        continue;
      rows_.push_back(static_cast<std::uint32_t>(row));
    }
    if (as_numbers) {
      numbers_.push_back(columns[0]->values[row].integer);
    } else if (columns.size() == 1) {
      is_text_canonical(*fields[0]) ? add_text(columns[0]->texts[row])
                                    : add_text(canonical_text(*fields[0], cell_at(*columns[0], row)));
    } else {
      joined.clear();
      for (std::size_t i = 0; i < columns.size(); ++i) {
        const std::string component = canonical_text(*fields[i], cell_at(*columns[i], row));
        joined.append(std::to_string(component.size())).append(":").append(component);
      }
      add_text(joined);
    }
  }
  texts_.shrink_to_fit();
  for_each([&](std::size_t, const KeyValue& key) {
    if (!key.is_number) return;
    ++number_count;
    min_number = std::min(min_number, key.number);
    max_number = std::max(max_number, key.number);
  });
  record_lines(batch);
}

void KeyBlock::record_lines(const TableBatch& batch) {
  part = batch.batch.part;
  if (size() == 0 || batch.batch.first_line == 0) return;
  first_line_ = batch.batch.line(*batch.rows.front());
  // With a custom `lineTerminator`, several records may share a line.
  bool is_regular = true;
  for (std::size_t row = 0; row < batch.rows.size(); ++row)
    is_regular = is_regular && batch.rows[row]->line == batch.rows[0]->line + row;
  for (std::size_t i = 0; !is_regular && i < size(); ++i)
    lines_.push_back(batch.rows[rows_.empty() ? i : rows_[i]]->line - batch.rows[0]->line);
}

std::int64_t KeyBlock::line(std::size_t i) const {
  return first_line_ == 0 ? 0 : first_line_ + (lines_.empty() ? row(i) - first_row : lines_[i]);
}

std::size_t KeyBlock::bytes() const { return texts_.size() + (size() * (kSetBytesPerKey + sizeof(std::int64_t))); }

void KeyLog::append(KeyBlock block) {
  count_ += block.size();
  const bool fits = file_.empty() && block.bytes() <= budget_.free_bytes;
  budget_.free_bytes -= fits ? block.bytes() : 0;
  blocks_.push_back(std::move(block));
  if (!fits) spill();
}

void KeyLog::spill() {
  if (file_.empty()) {
    file_ = budget_.backend.scratch_file();
    const std::vector<db::FeedColumn> columns = {
        {"row", "BIGINT"}, {"line", "BIGINT"}, {"part", "BIGINT"}, {"key", "VARCHAR"}};
    writer_.emplace(budget_.backend.session(), columns,
                    [file = std::make_shared<base::File>(base::File::create(file_))](std::string_view bytes) {
                      file->write(bytes);
                    });
  }
  for (const KeyBlock& block : std::exchange(blocks_, {})) {
    block.for_each([&](std::size_t i, const KeyValue& key) {
      writer_->add({block.row(i), block.line(i), static_cast<std::int64_t>(block.part), key.to_text()});
    });
  }
}

std::string KeyLog::spill_to_table() {
  spill();
  if (writer_) writer_->finish();
  writer_.reset();
  return db::parquet_table(budget_.backend.session(), file_);
}

void KeyLog::run_query(const std::string& sql, const KeyCallback& on_key) {
  const auto rows = db::cells_of(budget_.backend.session(budget_.control), sql + " ORDER BY row");
  for (text::TextBatch batch; rows->next(batch);) {
    for (const text::TextRecord& record : batch.records) {
      const auto number = [&](std::size_t position) { return text::parse_int(batch.text(record, position)).value(); };
      on_key({part_names_[static_cast<std::size_t>(number(2))], number(1), number(0)},
             KeyValue::of(batch.text(record, 3)));
    }
  }
}

void KeyLog::find_duplicates(const KeyCallback& on_key) {
  if (!file_.empty()) {
    run_query(
        fmt::format("FROM {0} WHERE key IN (SELECT key FROM {0} GROUP BY key HAVING count(*) > 1)", spill_to_table()),
        on_key);
    return;
  }
  std::optional<KeySet> duplicates;
  KeySet seen(blocks_, true);
  for (const KeyBlock& block : blocks_) {
    block.for_each([&](std::size_t, const KeyValue& key) {
      if (!seen.add(key)) (duplicates ? *duplicates : duplicates.emplace(blocks_, false)).add(key);
    });
  }
  if (!duplicates) return;
  for (const KeyBlock& block : blocks_) {
    block.for_each([&](std::size_t i, const KeyValue& key) {
      if (duplicates->contains(key)) on_key(location_of(block, i), key);
    });
  }
}

void KeyLog::find_orphans(KeyLog& target, const KeyCallback& on_key) {
  if (!file_.empty() || !target.file_.empty()) {
    run_query(
        fmt::format("FROM {} AS own ANTI JOIN {} AS target USING (key)", spill_to_table(), target.spill_to_table()),
        on_key);
    return;
  }
  KeySet present(target.blocks_, true);
  for (const KeyBlock& block : target.blocks_)
    block.for_each([&](std::size_t, const KeyValue& key) { present.add(key); });
  for (const KeyBlock& block : blocks_) {
    block.for_each([&](std::size_t i, const KeyValue& key) {
      if (!present.contains(key)) on_key(location_of(block, i), key);
    });
  }
}

}  // namespace stipule::datapackage
