#include "datapackage/validate/key_log.hpp"

#include <array>
#include <atomic>
#include <cstring>

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "base/threads.hpp"
#include "datapackage/validate/key_set.hpp"
#include "text/inconclusive.hpp"
#include "text/parse_value.hpp"

namespace stipule::datapackage {
namespace {

using text::CellState;

// An allowance for the memory that a key takes in the sets that check it.
constexpr std::size_t kSetBytesPerKey = 48;
constexpr std::size_t kKeysWorthThreads = 50'000;

bool are_numbers(const SchemaField& field, const text::ParsedColumn& column) {
  if (!base::is_any_of(field.type, FieldType::Integer, FieldType::Year)) return false;
  for (std::size_t row = 0; row < column.states.size(); ++row) {
    if (column.values[row].is_rounded && column.states[row] == CellState::Valid) return false;
  }
  return true;
}

std::uint64_t folded_product(std::uint64_t left, std::uint64_t right) {
  const auto product = static_cast<unsigned __int128>(left) * right;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

// Random seeds keep a crafted file from making all of its keys collide.
const std::array<std::uint64_t, 2>& hash_seeds() {
  static const auto seeds = [] {
    std::array<std::uint64_t, 2> drawn{};
    std::memcpy(drawn.data(), base::random_bytes(sizeof drawn).data(), sizeof drawn);
    return drawn;
  }();
  return seeds;
}

std::uint32_t finish_hash(std::uint64_t hash) {
  return static_cast<std::uint32_t>(folded_product(hash, 0x9e3779b97f4a7c15U));
}

std::uint32_t hash_of_text(std::string_view text) {
  const auto [left_seed, right_seed] = hash_seeds();
  std::uint64_t hash = right_seed + text.size();
  std::array<std::uint64_t, 2> words{};
  const auto absorb = [&](std::size_t at, std::size_t size) {
    std::memcpy(words.data(), text.data() + at, size);
    hash = folded_product(words[0] ^ left_seed, words[1] ^ hash);
  };
  if (text.size() < sizeof words) {
    if (!text.empty()) absorb(0, text.size());
  } else {
    for (std::size_t at = 0; at + sizeof words < text.size(); at += sizeof words) absorb(at, sizeof words);
    absorb(text.size() - sizeof words, sizeof words);
  }
  return finish_hash(hash);
}

}  // namespace

KeyValue KeyValue::of(std::string_view text) {
  constexpr std::size_t kLongestInteger = 20;
  const bool may_be_number = !text.empty() && text.size() <= kLongestInteger &&
                             (base::is_digit(text[0]) || text[0] == '-') && !text::looks_like_code(text) &&
                             text != "-0";
  const auto number = may_be_number ? text::parse_int(text) : std::nullopt;
  return {number.value_or(0), text, number.has_value(), number ? 0 : hash_of_text(text)};
}

std::uint32_t KeyValue::hash() const {
  if (!is_number) return text_hash;
  return finish_hash(folded_product(static_cast<std::uint64_t>(number) ^ hash_seeds()[0], hash_seeds()[1] | 1U));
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

void KeyBlock::count_number(std::int64_t number) {
  ++number_count;
  min_number = std::min(min_number, number);
  max_number = std::max(max_number, number);
}

void KeyBlock::add_text(std::string_view key) {
  const KeyValue value = KeyValue::of(key);
  if (value.is_number) count_number(value.number);
  texts_ += key;
  if (texts_.size() > std::numeric_limits<std::uint32_t>::max())
    text::fail_inconclusive("the keys of one batch of rows are past the limit of 4 GiB");
  entries_.push_back({static_cast<std::uint32_t>(texts_.size()), value.text_hash});
}

void KeyBlock::fill(const TableBatch& batch, const std::vector<const SchemaField*>& fields,
                    const std::vector<const text::ParsedColumn*>& columns) {
  const std::size_t rows = batch.rows.size();
  const bool has_all = std::ranges::all_of(columns, &text::ParsedColumn::is_all_valid);
  const bool as_numbers = columns.size() == 1 && are_numbers(*fields[0], *columns[0]);
  const bool is_verbatim = columns.size() == 1 && is_text_canonical(*fields[0]);
  as_numbers ? numbers_.reserve(rows) : entries_.reserve(rows);
  std::size_t verbatim_bytes = 0;
  for (std::size_t row = 0; is_verbatim && row < rows; ++row) verbatim_bytes += columns[0]->texts[row].size();
  texts_.reserve(verbatim_bytes);
  std::string joined;
  for (std::size_t row = 0; row < rows; ++row) {
    if (!has_all) {
      if (std::ranges::any_of(
              columns, [&](const text::ParsedColumn* column) { return column->states[row] != CellState::Valid; }))
        continue;
      rows_.push_back(static_cast<std::uint32_t>(row));
    }
    if (as_numbers) {
      count_number(numbers_.emplace_back(columns[0]->values[row].integer));
    } else if (is_verbatim) {
      add_text(columns[0]->texts[row]);
    } else if (columns.size() == 1) {
      add_text(canonical_text(*fields[0], cell_at(*columns[0], row)));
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
  lines_.resize(is_regular ? 0 : size());
  for (std::size_t i = 0; i < lines_.size(); ++i)
    lines_[i] = batch.rows[rows_.empty() ? i : rows_[i]]->line - batch.rows[0]->line;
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
  KeySet seen(blocks_, false);
  const auto see = [&](std::size_t, const KeyValue& key) {
    if (!seen.add(key)) (duplicates ? *duplicates : duplicates.emplace(blocks_, false)).add(key);
  };
  if (seen.is_bitmap()) {
    for (const KeyBlock& block : blocks_) block.for_each(see);
  } else {
    // A set of all the keys would miss the processor's cache at each step, so it is given only those that may repeat.
    HashFilter all(count_);
    std::vector<std::uint32_t> repeats;
    for (const KeyBlock& block : blocks_) {
      block.for_each([&](std::size_t, const KeyValue& key) {
        if (!all.add(key.hash())) repeats.push_back(key.hash());
      });
    }
    HashFilter suspects(8 * repeats.size());
    for (const std::uint32_t hash : repeats) suspects.add(hash);
    for (const KeyBlock& block : blocks_) {
      block.for_each([&](std::size_t i, const KeyValue& key) {
        if (suspects.may_contain(key.hash())) see(i, key);
      });
    }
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
  // Threads find the blocks that have an orphan, and those are then reported in order.
  std::vector<std::uint8_t> has_orphan(blocks_.size());
  std::atomic<std::size_t> taken = 0;
  base::run_on_threads(count_ < kKeysWorthThreads ? 1 : budget_.backend.threads(), [&] {
    for (std::size_t at = taken++; at < blocks_.size(); at = taken++) {
      bool has_all = true;
      blocks_[at].for_each([&](std::size_t, const KeyValue& key) { has_all = has_all && present.contains(key); });
      has_orphan[at] = has_all ? 0 : 1;
    }
  });
  for (std::size_t at = 0; at < blocks_.size(); ++at) {
    if (has_orphan[at] == 0) continue;
    blocks_[at].for_each([&](std::size_t i, const KeyValue& key) {
      if (!present.contains(key)) on_key(location_of(blocks_[at], i), key);
    });
  }
}

}  // namespace stipule::datapackage
