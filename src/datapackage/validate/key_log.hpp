// The values that a table's rows have for one key, in order. Keys are checked from these, once every table is read.
#pragma once

#include <limits>

#include "datapackage/source/table_batch.hpp"
#include "duckdb/scan/feed.hpp"

namespace stipule::datapackage {

// A key that spells a whole number is held as one, whatever its type. Any other is text.
struct Key {
  std::int64_t number = 0;
  std::string_view text;
  bool is_number = true;

  static Key of(std::string_view text);
  [[nodiscard]] std::string spelt() const { return is_number ? std::to_string(number) : std::string(text); }
};

// The parts of a key of several columns.
Names key_parts(std::string_view key);

// The keys of one batch. A row with a part that is null, or cannot be read, has none.
class KeyBlock {
 public:
  void fill(const TableBatch& batch, const std::vector<const Field*>& fields,
            const std::vector<const text::Column*>& columns);

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::size_t i = 0; i < numbers_.size(); ++i) visit(i, Key{.number = numbers_[i]});
    for (std::size_t i = 0, start = 0; i < ends_.size(); start = ends_[i++])
      visit(i, Key::of({texts_.data() + start, ends_[i] - start}));
  }

  [[nodiscard]] std::int64_t row(std::size_t i) const {
    return first_row + static_cast<std::int64_t>(rows_.empty() ? i : rows_[i]);
  }
  [[nodiscard]] std::int64_t line(std::size_t i) const;
  [[nodiscard]] std::size_t size() const { return numbers_.size() + ends_.size(); }
  [[nodiscard]] std::size_t bytes() const;

  std::size_t part = 0;
  std::int64_t first_row = 0;
  std::size_t number_count = 0;
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  std::int64_t greatest = std::numeric_limits<std::int64_t>::min();

 private:
  void add_text(std::string_view key);
  void note_places(const TableBatch& batch);

  // Either all are numbers, or all are kept as text.
  std::vector<std::int64_t> numbers_;
  std::string texts_;
  std::vector<std::size_t> ends_;
  std::vector<std::uint32_t> rows_;   // Empty if every row has a key.
  std::vector<std::uint32_t> lines_;  // Empty if each row is one line after the last.
  std::int64_t first_line_ = 0;
};

// The memory that all of a validation's logs may hold. Past it, they go to disk.
struct KeyRoom {
  Backend& backend;
  std::size_t free_bytes;
  Control control;
};

class KeyLog {
 public:
  KeyLog(KeyRoom& room, Names places) : room_(room), places_(std::move(places)) {}

  void append(KeyBlock block);
  [[nodiscard]] std::size_t size() const { return count_; }

  // Each calls `found` in the order of the rows.
  using Found = std::function<void(const Place&, const Key&)>;
  // For every row whose key another row has too.
  void find_repeated(const Found& found);
  void find_absent_from(KeyLog& target, const Found& found);

 private:
  void spill();
  std::string spilled_table();
  void run_query(const std::string& sql, const Found& found);
  [[nodiscard]] Place place_of(const KeyBlock& block, std::size_t i) const {
    return {places_[block.part], block.line(i), block.row(i)};
  }

  KeyRoom& room_;
  Names places_;
  std::vector<KeyBlock> blocks_;
  std::size_t count_ = 0;
  base::Path file_;
  std::optional<db::RowWriter> writer_;
};

}  // namespace stipule::datapackage
