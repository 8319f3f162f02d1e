#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <stipule/rows.hpp>

#include "base/files.hpp"

namespace stipule::text {

constexpr std::size_t kLargestRecord = std::size_t{16} << 20U;
constexpr std::size_t kMostColumns = 2000;

// Reads a UTF-8 CSV file with a header, a record at a time. Any fault is an error that names the line.
// The delimiter is the one of `,`, `;` and tab that the header uses. Lines end in LF, CRLF or CR.
class CsvReader {
 public:
  CsvReader(const base::Path& path, BlankRows blank_rows);

  [[nodiscard]] const std::vector<std::string>& header() const { return header_; }
  // Moves to the next record, which has as many cells as the header. False at the end of the file.
  bool next();
  [[nodiscard]] std::string_view cell(std::size_t column) const;
  [[nodiscard]] std::int64_t line() const { return record_line_; }
  [[nodiscard]] double fraction_read() const;
  [[noreturn]] void fail_here(std::string_view message) const;

 private:
  static constexpr int kEnd = -1;

  int peek();
  bool take_line_end();
  void read_header();
  char choose_delimiter();
  bool read_record();
  void read_plain_cell();
  void read_quoted_cell();
  template <class Stop>
  void copy_until(const Stop& stop);
  bool keeps_blank_record();

  base::Path path_;
  base::File file_;
  BlankRows blank_rows_;
  std::string block_;
  std::size_t position_ = 0;
  std::int64_t bytes_read_ = 0;
  char delimiter_ = ',';
  std::int64_t next_line_ = 1;
  std::int64_t record_line_ = 1;
  bool is_padding_ = false;
  std::string record_;                  // The cells' text, end to end.
  std::vector<std::size_t> cell_ends_;  // Where each one ends in it.
  std::vector<std::string> header_;
};

}  // namespace stipule::text
