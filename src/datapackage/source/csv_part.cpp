// Opens a CSV part, and finds its delimiter and header.
#include "base/strings.hpp"
#include "datapackage/source/part.hpp"
#include "text/csv_sniffer.hpp"

namespace stipule::datapackage {
namespace {

using text::PreviewRow;

// Finds a header without a schema: it follows title rows of one cell, and all the rows from it on have the same width.
const PreviewRow* header_under_title(const std::vector<PreviewRow>& rows) {
  const auto is_title = [](const PreviewRow& row) {
    return !row.cells.empty() && !row.cells[0].empty() &&
           std::ranges::count_if(row.cells, [](const auto& cell) { return !cell.empty(); }) == 1;
  };
  const auto header = std::ranges::find_if_not(rows, is_title);
  if (header == rows.begin() || rows.end() - header < 2 || base::contains(header->cells, "")) return nullptr;
  return std::all_of(header, rows.end(),
                     [&](const PreviewRow& row) { return row.cells.size() == header->cells.size(); })
             ? &*header
             : nullptr;
}

class HeaderFinder {
 public:
  HeaderFinder(text::CsvReader& reader, const Resource& resource, Names expected)
      : reader_(reader), declared_(resource.dialect), expected_(std::move(expected)) {}

  std::vector<PreviewRow> first_rows(const text::CsvDialect& dialect) {
    const std::size_t count =
        text::kSniffedRows + static_cast<std::size_t>(declared_.header_rows.empty() ? 0 : declared_.header_rows.back());
    std::vector<PreviewRow> rows = reader_.preview(dialect, count);
    std::erase_if(rows, [&](const PreviewRow& row) { return declared_.comment_rows.contains(row.number); });
    return rows;
  }

  // Returns the dialect's `headerRows` joined into one, or else the first row.
  [[nodiscard]] PreviewRow header_in(const std::vector<PreviewRow>& rows) const {
    if (declared_.header_rows.empty() || !declared_.has_header) return rows.empty() ? PreviewRow{.line = 1} : rows[0];
    std::vector<const PreviewRow*> header_rows;
    PreviewRow header{.number = declared_.header_rows.back(), .line = declared_.header_rows.back()};
    for (const PreviewRow& row : rows) {
      if (!base::contains(declared_.header_rows, row.number)) continue;
      if (header_rows.empty()) header.line = row.line;
      header_rows.push_back(&row);
      header.cells.resize(std::max(header.cells.size(), row.cells.size()));
      header.quote_error = std::max(header.quote_error, row.quote_error);
    }
    for (const PreviewRow* row : header_rows) join(*row, row == header_rows.back(), header.cells);
    return header;
  }

  // Picks the delimiter that yields most of the expected names, or else the first that splits the header at all.
  text::CsvDialect dialect(const std::string& source_name) {
    text::CsvDialect best = declared_.csv;
    if (best.delimiter.empty() && expected_.empty()) best.delimiter = sniffed_delimiter(source_name);
    if (!best.delimiter.empty()) return best;
    std::pair<std::size_t, bool> best_score;
    for (const std::string& delimiter : text::candidate_delimiters()) {
      text::CsvDialect candidate = declared_.csv;
      candidate.delimiter = delimiter;
      const std::vector<PreviewRow> rows = first_rows(candidate);
      const PreviewRow header = header_in(rows);
      std::pair<std::size_t, bool> score(0, header.cells.size() > 1 && expected_.size() != 1);
      if (!declared_.has_header) score.first = header.cells.size() == expected_.size() ? 1 : 0;
      const PreviewRow* lower = better_header(rows, header);
      if (declared_.has_header) score.first = count_matches((lower != nullptr ? *lower : header).cells, expected_);
      if (!best.delimiter.empty() && score <= best_score) continue;
      best = candidate;
      best_score = score;
    }
    return best;
  }

  // Returns a later row that has most of the expected names when the header has few of them, or else null.
  [[nodiscard]] const PreviewRow* better_header(const std::vector<PreviewRow>& rows, const PreviewRow& header) const {
    const std::size_t header_matches = count_matches(header.cells, expected_);
    for (const PreviewRow& row : rows) {
      const std::size_t found = count_matches(row.cells, expected_);
      if (row.number > header.number && 2 * found > expected_.size() && found > 2 * header_matches) return &row;
    }
    return nullptr;
  }

 private:
  std::string sniffed_delimiter(const std::string& source_name) {
    const auto rows_with = [&](const std::string& delimiter) {
      text::CsvDialect candidate = declared_.csv;
      candidate.delimiter = delimiter;
      std::vector<PreviewRow> rows = first_rows(candidate);
      const PreviewRow header = header_in(rows);
      std::erase_if(rows, [&](const PreviewRow& row) { return row.number <= header.number; });
      rows.insert(rows.begin(), header);
      return rows;
    };
    if (const auto found = text::sniff_delimiter(rows_with, source_name)) return *found;
    // A title has no delimiter, but the rows beneath it do.
    for (const char* delimiter : {",", ";", "\t"}) {
      if (declared_.header_rows.empty() && header_under_title(rows_with(delimiter)) != nullptr) return delimiter;
    }
    return ",";
  }

  // A merged cell is saved once, with empty cells to its right, so its text is carried across them.
  void join(const PreviewRow& row, bool is_last, Names& labels) const {
    std::string carried;
    for (std::size_t i = 0; i < labels.size(); ++i) {
      if (i < row.cells.size() && (is_last || !row.cells[i].empty())) carried = base::trim(row.cells[i]);
      if (!carried.empty()) labels[i] += (labels[i].empty() ? "" : declared_.header_join) + carried;
    }
  }

  text::CsvReader& reader_;
  const TableDialect& declared_;
  Names expected_;
};

void check_header_text(const PreviewRow& header, const Resource& resource, const std::string& source_name,
                       const IssueReporter& reporter) {
  const std::map<std::string, CallerValue> extra = {{"path", source_name}, {"line", header.line}};
  const auto invalid = std::ranges::find_if_not(header.cells, text::is_clean_text);
  if (invalid != header.cells.end()) {
    reporter.add(Severity::Error, "structural.encoding",
                 fmt::format("the label {} is not {} text", backquoted(*invalid),
                             resource.encoding.empty() ? "UTF-8" : resource.encoding),
                 std::string(kEncodingHint), extra);
  } else if (header.quote_error != text::QuoteError::None) {
    reporter.add(Severity::Error, "structural.quoting", "in the header, " + text::describe(header.quote_error), "",
                 extra);
  }
}

}  // namespace

OpenPart open_csv(const PackageModel& model, const Resource& resource, std::size_t part, const OpenPart* first,
                  const IssueReporter& reporter) {
  const std::string source_name = part_name(model, resource, part);
  auto reader = std::make_unique<text::CsvReader>(open_text(model, resource, part), source_name);
  reader->set_reopen([&model, &resource, part] { return open_text(model, resource, part); });
  const Names fields = resource.schema ? base::pluck(resource.schema->fields, &SchemaField::name) : Names();
  HeaderFinder finder(*reader, resource, first != nullptr ? first->labels : fields);
  OpenPart open{.dialect = first != nullptr ? first->dialect : finder.dialect(source_name)};
  const std::vector<PreviewRow> rows = finder.first_rows(open.dialect);
  PreviewRow header = finder.header_in(rows);

  // A later part has a header only if it repeats most of the first one's.
  const bool is_continuation =
      first != nullptr &&
      (2 * count_matches(header.cells, first->labels) < first->labels.size() || header.cells.empty());
  if (is_continuation || !resource.dialect.has_header) {
    header = {.cells = first != nullptr ? first->labels : fields};
    if (header.cells.empty() && !rows.empty()) header.cells = text::numbered_labels(rows[0].cells.size());
  } else if (first == nullptr && resource.dialect.header_rows.empty()) {
    const PreviewRow* lower = resource.schema ? finder.better_header(rows, header) : header_under_title(rows);
    if (lower != nullptr) {
      header = *lower;
      reporter.add(Severity::Error, "structural.title_rows",
                   fmt::format("the header is on row {}, beneath other text", header.number),
                   fmt::format("remove that text, or say `\"headerRows\": [{0}]` in the dialect, or `--header-row {0}`",
                               header.number),
                   {{"path", source_name}, {"line", rows[0].line}});
    } else if (!resource.schema && !resource.has_unusable_schema && !resource.dialect.is_header_declared) {
      text::require_header(rows, source_name);
    }
  }
  check_header_text(header, resource, source_name, reporter);
  open.labels = header.cells;
  open.header_line = header.line;
  reader->start(open.dialect, header.number, resource.dialect.comment_rows);
  open.records = std::move(reader);
  return open;
}

}  // namespace stipule::datapackage
