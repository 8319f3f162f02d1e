// Logs each row's value of a key, in row order. Unique and foreign keys are checked from the logs once every table is
// read.
#pragma once

#include <limits>

#include "datapackage/source/table_batch.hpp"
#include "duckdb/scan/feed.hpp"

namespace stipule::datapackage {

// A key whose canonical text is an integer is held as one, whatever its type. Any other key is text.
struct KeyValue {
  std::int64_t number = 0;
  std::string_view text;
  bool is_number = true;
  std::uint32_t text_hash = 0;

  static KeyValue of(std::string_view text);
  // Equal keys have equal hashes within one process.
  [[nodiscard]] std::uint32_t hash() const;
  [[nodiscard]] std::string to_text() const { return is_number ? std::to_string(number) : std::string(text); }
};

// Splits a composite key into its columns' values.
Names key_parts(std::string_view key);

// The keys of one batch. A row with a null or unparsable key column has no key.
class KeyBlock {
 public:
  void fill(const TableBatch& batch, const std::vector<const SchemaField*>& fields,
            const std::vector<const text::ParsedColumn*>& columns);

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::size_t i = 0; i < numbers_.size(); ++i) visit(i, KeyValue{.number = numbers_[i]});
    for (std::size_t i = 0, start = 0; i < entries_.size(); start = entries_[i++].end) {
      const std::string_view text(texts_.data() + start, entries_[i].end - start);
      visit(i, number_count > 0 ? KeyValue::of(text) : KeyValue{0, text, false, entries_[i].hash});
    }
  }

  [[nodiscard]] std::int64_t row(std::size_t i) const {
    return first_row + static_cast<std::int64_t>(rows_.empty() ? i : rows_[i]);
  }
  [[nodiscard]] std::int64_t line(std::size_t i) const;
  [[nodiscard]] std::size_t size() const { return numbers_.size() + entries_.size(); }
  [[nodiscard]] std::size_t bytes() const;

  std::size_t part = 0;
  std::int64_t first_row = 0;
  std::size_t number_count = 0;
  std::int64_t min_number = std::numeric_limits<std::int64_t>::max();
  std::int64_t max_number = std::numeric_limits<std::int64_t>::min();

 private:
  void count_number(std::int64_t number);
  void add_text(std::string_view key);
  void record_lines(const TableBatch& batch);

  // A block holds all of its keys as numbers, or all as text.
  std::vector<std::int64_t> numbers_;
  std::string texts_;
  struct TextEntry {
    std::uint32_t end;
    std::uint32_t hash;
  };
  std::vector<TextEntry> entries_;
  std::vector<std::uint32_t> rows_;   // Empty if every row has a key.
  std::vector<std::uint32_t> lines_;  // Empty if each row is one line after the last.
  std::int64_t first_line_ = 0;
};

// The memory that all of a validation's logs may share. A log that would exceed it spills to disk.
struct KeyMemoryBudget {
  Backend& backend;
  std::size_t free_bytes;
  Control control;
};

class KeyLog {
 public:
  KeyLog(KeyMemoryBudget& budget, Names part_names) : budget_(budget), part_names_(std::move(part_names)) {}

  void append(KeyBlock block);
  [[nodiscard]] std::size_t size() const { return count_; }

  // Both searches call `on_key` in row order.
  using KeyCallback = std::function<void(const RowLocation&, const KeyValue&)>;
  // Finds every row whose key another row has too.
  void find_duplicates(const KeyCallback& on_key);
  void find_orphans(KeyLog& target, const KeyCallback& on_key);

 private:
  void spill();
  std::string spill_to_table();
  void run_query(const std::string& sql, const KeyCallback& on_key);
  [[nodiscard]] RowLocation location_of(const KeyBlock& block, std::size_t i) const {
    return {part_names_[block.part], block.line(i), block.row(i)};
  }

  KeyMemoryBudget& budget_;
  Names part_names_;
  std::vector<KeyBlock> blocks_;
  std::size_t count_ = 0;
  base::Path file_;
  std::optional<db::ParquetRowWriter> writer_;
};

}  // namespace stipule::datapackage
