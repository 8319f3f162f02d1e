// A CSV file that is written under a contract, or is its sample. Its first fault is an error that names the line.
#pragma once

#include "duckdb/scan/input_source.hpp"
#include "text/csv_reader.hpp"
#include "text/number_stats.hpp"

namespace stipule::db {

class CsvInput {
 public:
  explicit CsvInput(const InputSource& input);

  [[nodiscard]] const std::vector<std::string>& header() const { return header_; }
  [[nodiscard]] double fraction_read() const { return reader_.fraction_read(); }
  [[nodiscard]] const std::string& delimiter() const { return delimiter_; }
  [[nodiscard]] bool has_number_options() const {
    return !options_.csv.decimal_char.empty() || !options_.csv.group_char.empty();
  }

  // These throw if the options leave it in doubt whether the first row is a header, or what `1.250` is.
  void require_header() const;
  void require_unambiguous_decimals(const std::vector<text::NumberStats>& stats, const cel::Schema& columns) const;

  // Threads may call this concurrently, each with its own batch, as in BatchQueue. `use` gets each record that is a
  // row.
  bool take(text::TextBatch& batch, const std::function<void()>& begin,
            const std::function<void(const text::TextRecord&)>& use, const std::function<void()>& in_order);

  // The cell in the canonical form that `parses_as` accepts, which may be kept in `buffer`. Empty if the cell is not as
  // the options say.
  [[nodiscard]] std::string_view normalized(std::string_view cell, const cel::ColumnType& type,
                                            std::string& buffer) const;
  [[noreturn]] void fail_cell(const text::TextBatch& batch, const text::TextRecord& record, std::size_t column,
                              const cel::ColumnType& type) const;

 private:
  [[noreturn]] void fail_at(std::int64_t line, std::string_view message) const;
  std::vector<text::PreviewRow> rows_from_header(const text::CsvDialect& dialect);
  text::CsvDialect choose_dialect();
  void check_text(std::int64_t line, std::string_view cell) const;
  [[nodiscard]] bool is_row(const text::TextBatch& batch, const text::TextRecord& record) const;

  base::Path path_;
  FileOptions options_;
  text::NumberFormat numbers_;
  text::CsvReader reader_;
  text::BatchQueue queue_{reader_};
  std::string delimiter_;
  std::vector<text::PreviewRow> first_rows_;
  std::vector<std::string> header_;
};

}  // namespace stipule::db
