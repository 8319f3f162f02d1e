#include "duckdb/scan/csv_input.hpp"

#include "base/fail.hpp"
#include "base/strings.hpp"
#include "text/csv_options.hpp"
#include "text/csv_sniffer.hpp"
#include "text/times.hpp"

namespace stipule::db {
namespace {

using cel::ColumnKind;

constexpr std::string_view kTitleHint =
    "if there is a title above the header, say which row the header is with `--header-row N`";

std::string_view flag_hint(const cel::ColumnType& type, std::string_view cell) {
  if (base::trim(cell) != cell) return "; for spaces after the delimiter, say `--skip-initial-space`";
  const bool may_be_grouped = base::contains(cell, '.') && !text::normalize_number(cell, {",", "."}).empty();
  if (type.is_number() && (may_be_grouped || cell.find_first_of(",' ") != std::string_view::npos))
    return "; `--decimal-char` and `--group-char` say how numbers are written";
  return base::is_any_of(type.kind, ColumnKind::Date, ColumnKind::Timestamp)
             ? "; for another spelling, give a pattern such as `--date-format %d/%m/%Y`"
             : "";
}

}  // namespace

CsvInput::CsvInput(const InputSource& input)
    : path_(input.path),
      options_(input.options),
      numbers_(text::number_format(options_.csv)),
      reader_(text::decoding_stream(text::file_stream(path_), options_.csv.encoding), path_.string()) {
  text::validate_csv_options(options_.csv);
  const text::CsvDialect dialect = choose_dialect();
  delimiter_ = dialect.delimiter;
  first_rows_ = rows_from_header(dialect);
  text::PreviewRow first = first_rows_[0];
  if (options_.csv.no_header) first = {text::numbered_labels(first.cells.size())};
  for (const std::string& label : first.cells) check_text(first.line, label);
  if (first.quote_error != text::QuoteError::None) fail_at(first.line, text::describe(first.quote_error));
  std::set<std::string> seen;
  for (const std::string& label : first.cells) {
    const std::string& name = header_.emplace_back(base::trim(label));
    if (name.empty())
      fail_at(first.line,
              fmt::format("column {} has no name; name it or remove it, or, {}", header_.size(), kTitleHint));
    if (!seen.insert(base::lower(name)).second) {
      fail_at(first.line, fmt::format("the header has `{}` twice (letter case aside)", base::excerpt(name)));
    }
  }
  reader_.start(dialect, first.number);
}

void CsvInput::fail_at(std::int64_t line, std::string_view message) const {
  fail_input("{}:{}: {}", base::printable(path_.string()), line, message);
}

std::vector<text::PreviewRow> CsvInput::rows_from_header(const text::CsvDialect& dialect) {
  const int header_row = options_.csv.header_row;
  std::vector<text::PreviewRow> rows =
      reader_.preview(dialect, static_cast<std::size_t>(header_row) + text::kSniffedRows);
  std::erase_if(rows, [&](const text::PreviewRow& row) { return row.number < header_row; });
  if (!rows.empty() && (header_row == 0 || rows[0].number == header_row)) return rows;
  fail_at(std::max(header_row, 1),
          header_row == 0 ? "the file is empty; it needs a header line" : "this row is empty, so it is no header");
}

text::CsvDialect CsvInput::choose_dialect() {
  text::CsvDialect dialect{.delimiter = options_.csv.delimiter, .skip_initial_space = options_.csv.skip_initial_space};
  if (!dialect.delimiter.empty()) return dialect;
  const auto rows_with = [&](const std::string& delimiter) {
    dialect.delimiter = delimiter;
    return rows_from_header(dialect);
  };
  dialect.delimiter = text::sniff_delimiter(rows_with, path_.string()).value_or(",");
  return dialect;
}

void CsvInput::require_header() const {
  if (options_.csv.header_row == 0 && !options_.csv.no_header) text::require_header(first_rows_, path_.string());
}

void CsvInput::require_unambiguous_decimals(const std::vector<text::NumberStats>& stats,
                                            const cel::Schema& columns) const {
  if (has_number_options() || !text::suggests_decimal_commas(stats, delimiter_)) return;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (!base::is_any_of(columns[i].type.kind, ColumnKind::Float, ColumnKind::Decimal) || !stats[i].may_be_grouped())
      continue;
    fail_input(
        "{}: each point in column `{}` could group thousands or be a decimal mark; say `--decimal-char , --group-char "
        ".` if `1.250` is 1250, or `--decimal-char .` if it is 1.25",
        base::printable(path_.string()), base::excerpt(header_[i]));
  }
}

void CsvInput::check_text(std::int64_t line, std::string_view cell) const {
  if (text::is_clean_text(cell)) return;
  fail_at(
      line,
      fmt::format(
          "`{}` is not {} text; save the file as CSV in UTF-8, or name its encoding, as in `--encoding windows-1252`",
          base::excerpt(cell), options_.csv.encoding.empty() ? "UTF-8" : options_.csv.encoding));
}

bool CsvInput::is_row(const text::TextBatch& batch, const text::TextRecord& record) const {
  const std::int64_t line = batch.line(record);
  if (record.quote_error != text::QuoteError::None) fail_at(line, text::describe(record.quote_error));
  for (std::size_t i = 0; !batch.is_text && i < record.cell_count; ++i) check_text(line, batch.text(record, i));
  if (batch.is_blank(record) && (header_.size() > 1 || batch.text(record, 0).empty())) {
    // With several columns an empty line cannot be a row, since a row of nulls would have delimiters.
    if (options_.blank_rows == BlankRows::Skip || (header_.size() > 1 && record.cell_count == 1 && !record.has_quotes))
      return false;
    if (options_.blank_rows == BlankRows::Refuse) {
      fail_at(line,
              "every cell of this row is empty; say `--blank-rows skip` if it is padding, or `--blank-rows keep` if it "
              "is a row of nulls");
    }
  }
  if (record.cell_count == header_.size()) return true;
  fail_at(line, fmt::format("this row has {}, and the header has {}{}", base::pluralize(record.cell_count, "cell"),
                            header_.size(), header_.size() == 1 ? fmt::format("; {}", kTitleHint) : ""));
}

bool CsvInput::take(text::TextBatch& batch, const std::function<void()>& begin,
                    const std::function<void(const text::TextRecord&)>& use, const std::function<void()>& in_order) {
  const auto work = [&] {
    begin();
    for (const text::TextRecord& record : batch.records) {
      if (is_row(batch, record)) use(record);
    }
  };
  return queue_.take(batch, work, in_order);
}

std::string_view CsvInput::normalized(std::string_view cell, const cel::ColumnType& type, std::string& buffer) const {
  if (!numbers_.is_plain() && type.is_number()) return buffer = text::normalize_number(cell, numbers_);
  const std::string& format = options_.csv.date_format;
  if (format.empty()) return cell;
  const bool has_clock = text::has_time_of_day(format);
  if (type.kind != (has_clock ? ColumnKind::Timestamp : ColumnKind::Date)) return cell;
  const text::TimeKind kind = has_clock ? text::TimeKind::Datetime : text::TimeKind::Date;
  const auto moment = text::parse_temporal(cell, kind, format);
  return buffer = moment ? text::format_temporal(*moment, kind, "default") : "";
}

void CsvInput::fail_cell(const text::TextBatch& batch, const text::TextRecord& record, std::size_t column,
                         const cel::ColumnType& type) const {
  static const std::map<ColumnKind, std::string> kForms = {
      {ColumnKind::Bool, "true or false"},
      {ColumnKind::Int, "whole numbers in range, in plain digits"},
      {ColumnKind::Uint, "whole numbers from 0 and in range, in plain digits"},
      {ColumnKind::Float, "numbers that it can hold, such as 1234.5"},
      {ColumnKind::Decimal, "numbers within its digits, such as 1234.5"},
      {ColumnKind::Date, "dates such as 2030-01-31"},
      {ColumnKind::Timestamp, "times such as 2030-01-31T09:00:00Z, no finer than its unit"},
      {ColumnKind::Time, "times of day such as 09:30:00, no finer than microseconds"},
      {ColumnKind::Uuid, "UUIDs such as 123e4567-e89b-12d3-a456-426614174000"},
      {ColumnKind::Json, "valid JSON"},
      {ColumnKind::List, "a JSON array of its elements"},
      {ColumnKind::Embedding, "a JSON array of that many numbers"},
      {ColumnKind::Struct, "a JSON object with no other fields"},
      {ColumnKind::Map, "a JSON object"},
      {ColumnKind::Duration, "spans such as 1h30m, or a whole number of its unit"}};
  const std::string form = type.is_zoneless             ? "takes times with no zone, such as 2030-01-31T09:00:00"
                           : kForms.contains(type.kind) ? "takes " + kForms.at(type.kind)
                                                        : "CSV cannot carry; use Parquet";
  const std::string_view cell = batch.text(record, column);
  fail_at(batch.line(record), fmt::format("`{}` in column `{}` is not {}, which {}{}", base::excerpt(cell),
                                          base::excerpt(header_[column]), type.name(), form, flag_hint(type, cell)));
}

}  // namespace stipule::db
