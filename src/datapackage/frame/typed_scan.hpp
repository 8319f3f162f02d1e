// A table's cells on their way to SQL or to another file. Whatever would lose or change one stops the work.
#pragma once

#include "datapackage/source/table_batch.hpp"

namespace stipule::datapackage {

constexpr std::string_view kUnspellable = "cannot be written in its field's format and read back the same";

// Throws if the part's header would make cells be lost or misread.
void require_whole(const Part& part);
// Formats `FILE:LINE: TABLE.COLUMN row N: MESSAGE`.
std::string row_error_text(const Place& location, const std::string& table, const std::optional<std::string>& column,
                           const std::string& message);

struct Loading {
  std::optional<std::vector<std::size_t>> columns;  // By default all.
  bool forgives = false;                            // A fault then leaves its cells Bad or Unread.
};

// One thread's batches, with their columns read.
class LoadedBatch {
 public:
  explicit LoadedBatch(Loading loading = {}) : loading_(std::move(loading)) {}

  // Both here and below, a column is one of those that are read.
  [[nodiscard]] const TableColumn& column(std::size_t index) const {
    return reader_->columns()[loading_.columns ? (*loading_.columns)[index] : index];
  }
  // `check` may find more faults, beside other threads; `in_turn` is as in BatchQueue.
  bool take(TableScan& scan, const std::function<void()>& check, const std::function<void()>& in_turn);
  // The first of these, by row, is thrown when the batch's turn comes.
  void refuse(std::size_t row, std::size_t column, const std::string& complaint, const std::string& hint);

  std::optional<TableBatch> batch;
  std::vector<text::Column> columns;

 private:
  struct Refusal {
    std::size_t row = 0;
    std::optional<std::string> column;
    std::string message;
  };

  void read(const TableReader& reader);

  Loading loading_;
  const TableReader* reader_ = nullptr;
  std::optional<Refusal> refusal_;
};

// Opens a scan that parses the cells as the fields of `columns`.
std::shared_ptr<TableScan> scan_as(const Model& model, const Resource& resource,
                                   const std::vector<TableColumn>& columns, const Control& control);
// Opens a scan whose undeclared columns have inferred types. The table is opened twice only if inference reads it.
std::shared_ptr<TableScan> open_inferred_scan(const Model& model, const Resource& resource, const Control& control,
                                              Names& notes);

// What a column's values need of the type that will hold them.
struct ColumnFacts {
  bool has_null = false;
  bool has_empty_text = false;
  bool has_zoned = false;
  bool has_zoneless = false;
  bool has_unholdable = false;
};

struct TableFacts {
  std::vector<ColumnFacts> columns;
  std::int64_t rows = 0;
  std::int64_t blank_rows = 0;
};

// Parses every cell of a typed scan, and throws at the first error.
TableFacts survey(const Model& model, TableScan& scan);

// Reads what is left of the scan without parsing a cell, and returns the table's row count.
std::int64_t count_rows(const Model& model, TableScan& scan);

// Whether the usual SQL type for the field has all of this value's digits.
bool is_holdable(const Field& field, const Typed& cell);
// A cell as the field's format spells it. Empty if that cannot be read back as the same value.
std::optional<std::string> text_for(const Field& field, const Typed& cell);

// sql_table.cpp: SQL for the table, with a type for each column; see FedColumn.
std::string fed_table(const Model& model, const Resource& resource, const std::vector<TableColumn>& columns,
                      const Names& types, const db::Session& session, const Control& control,
                      const Loading& loading = {});
// A whole query that gives each column in its field's usual type.
std::string parsed_query(const Model& model, const Resource& resource, const std::vector<TableColumn>& columns,
                         const db::Session& session, const Control& control, const Loading& loading = {});
std::string usual_sql_type(const Field& field);
// Whether SQL can read it as it is, with its own types.
bool is_read_directly(const Resource& resource);

Rows query(const std::shared_ptr<const Model>& model, const std::string& sql, const Control& control);

}  // namespace stipule::datapackage
