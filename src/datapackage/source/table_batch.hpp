// One thread's batch of a table, seen as rows and columns.
#pragma once

#include "datapackage/source/table_reader.hpp"

namespace stipule::datapackage {

enum class Misshape : std::uint8_t { Blank, ExtraCell, MissingCell, Quoting, Encoding };

struct RecordFault {
  Misshape kind;
  const text::Record* record;
  std::size_t row;           // Of a blank record, the row that follows it.
  std::size_t position = 0;  // Of the cell at fault.
};

// Where a row is.
struct Place {
  std::string_view file;
  std::int64_t line = 0;  // 0 if its source has none.
  std::optional<std::int64_t> row;
};

class TableBatch {
 public:
  explicit TableBatch(const TableReader& reader) : reader_(reader) {}

  // Sets `rows` and `faults` from the batch. A blank record is no row, unless a quote in it says that it is meant.
  void sort_records();
  // Only the texts, and which cells there are.
  void gather(std::size_t column, text::Column& out) const;
  void read(std::size_t column, text::Column& out) const;

  [[nodiscard]] const Part& part() const { return reader_.part(batch.part); }
  [[nodiscard]] Place place_of(std::size_t row) const {
    return {part().place, batch.line(*rows[row]), first_row + static_cast<std::int64_t>(row)};
  }
  [[nodiscard]] std::string describe(const RecordFault& fault) const;

  text::Batch batch;
  std::vector<const text::Record*> rows;
  std::vector<RecordFault> faults;
  std::int64_t first_row = 0;  // Known once it is the batch's turn.

 private:
  const TableReader& reader_;
};

// A table that threads take batches from.
class TableScan {
 public:
  TableScan(const Model& model, const Resource& resource, Control control)
      : reader(model, resource), control_(std::move(control)) {}

  // As BatchQueue::take. The batch has its rows by `work`, and its first row's number by `in_turn`.
  bool take(TableBatch& batch, const std::function<void()>& work, const std::function<void()>& in_turn);
  [[nodiscard]] std::int64_t rows() const { return rows_; }

  TableReader reader;

 private:
  Control control_;
  text::BatchQueue queue_{reader};
  std::int64_t rows_ = 0;
};

inline Typed cell_at(const text::Column& column, std::size_t row) {
  return {column.values[row], column.texts[row], column.kind(row)};
}

// What is wrong with a cell that is Bad, and what may mend it.
std::string type_complaint(const Field& field);
std::string type_hint(const Field& field, std::string_view text);

}  // namespace stipule::datapackage
