#include "text/csv.hpp"

#include <set>

#include "base/fail.hpp"
#include "base/strings.hpp"

namespace stipule::text {
namespace {

constexpr std::size_t kBlockSize = std::size_t{1} << 20U;

}  // namespace

CsvReader::CsvReader(const base::Path& path, BlankRows blank_rows)
    : path_(path), file_(base::File::open(path)), blank_rows_(blank_rows) {
  read_header();
}

void CsvReader::fail_here(std::string_view message) const {
  fail_invalid("{}:{}: {}", base::printable(path_.string()), record_line_, message);
}

std::string_view CsvReader::cell(std::size_t column) const {
  const std::size_t start = column == 0 ? 0 : cell_ends_[column - 1];
  return std::string_view(record_).substr(start, cell_ends_[column] - start);
}

double CsvReader::fraction_read() const {
  return static_cast<double>(bytes_read_) / static_cast<double>(std::max<std::int64_t>(file_.size(), 1));
}

int CsvReader::peek() {
  if (position_ == block_.size()) {
    block_.resize(kBlockSize);
    block_.resize(file_.read(block_.data(), block_.size()));
    bytes_read_ += std::ssize(block_);
    position_ = 0;
    if (block_.empty()) return kEnd;
  }
  return static_cast<unsigned char>(block_[position_]);
}

bool CsvReader::take_line_end() {
  const int first = peek();
  if (first != '\n' && first != '\r') return false;
  ++position_;
  if (first == '\r' && peek() == '\n') ++position_;
  ++next_line_;
  return true;
}

char CsvReader::choose_delimiter() {
  std::set<char> found;
  bool quoted = false;
  for (const char c : std::string_view(block_).substr(position_)) {
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    if (c == '\n' || c == '\r') break;
    if (base::is_any_of(c, ',', ';', '\t')) found.insert(c);
  }
  if (found.size() > 1) {
    fail_here("the header holds more than one of comma, semicolon and tab; put quotes around the names that do");
  }
  return found.empty() ? ',' : *found.begin();
}

void CsvReader::read_header() {
  peek();
  if (block_.starts_with("\xef\xbb\xbf")) position_ = 3;
  while (take_line_end()) record_line_ = next_line_;
  delimiter_ = choose_delimiter();
  if (!read_record()) fail_here("the file is empty; it needs a header line");
  std::set<std::string> seen;
  for (std::size_t column = 0; column < cell_ends_.size(); ++column) {
    const std::string name(base::trim(cell(column)));
    if (name.empty()) {
      fail_here(fmt::format("column {} has no name; name it or remove it, and any title above the header", column + 1));
    }
    if (!seen.insert(base::lower(name)).second) {
      fail_here(fmt::format("the header has `{}` twice (letter case aside)", base::excerpt(name)));
    }
    header_.push_back(name);
  }
}

template <class Stop>
void CsvReader::copy_until(const Stop& stop) {
  while (peek() != kEnd) {
    const std::size_t start = position_;
    while (position_ < block_.size() && !stop(block_[position_])) ++position_;
    record_.append(block_, start, position_ - start);
    if (record_.size() > kLargestRecord) {
      fail_here(fmt::format("this record is past the limit of {} MiB; is a quote left open?", kLargestRecord >> 20U));
    }
    if (position_ < block_.size()) return;
  }
}

void CsvReader::read_plain_cell() {
  copy_until([delimiter = delimiter_](char c) { return c == delimiter || c == '\n' || c == '\r'; });
}

void CsvReader::read_quoted_cell() {
  const std::size_t start = record_.size();
  ++position_;
  while (true) {
    copy_until([](char c) { return c == '"'; });
    if (peek() == kEnd) fail_here("a quote opens in this record and is never closed");
    ++position_;
    if (peek() != '"') break;
    record_ += '"';
    ++position_;
  }
  for (std::size_t i = start; i < record_.size(); ++i) {
    if (record_[i] == '\n' || (record_[i] == '\r' && record_[i + 1] != '\n')) ++next_line_;
  }
  if (!base::is_any_of(peek(), kEnd, delimiter_, '\n', '\r')) {
    fail_here("text follows a closing quote; a quote inside a quoted cell is written twice");
  }
}

bool CsvReader::read_record() {
  record_.clear();
  cell_ends_.clear();
  record_line_ = next_line_;
  if (peek() == kEnd) return false;
  const bool starts_plain = peek() != '"';
  while (true) {
    if (peek() == '"') {
      read_quoted_cell();
    } else {
      read_plain_cell();
    }
    cell_ends_.push_back(record_.size());
    const std::string_view text = cell(cell_ends_.size() - 1);
    if (!base::is_utf8(text) || text.find('\0') != std::string_view::npos) {
      fail_here(fmt::format("`{}` is not UTF-8 text; save the file as CSV in UTF-8", base::excerpt(text)));
    }
    if (cell_ends_.size() > kMostColumns) fail_here(fmt::format("more than the limit of {} columns", kMostColumns));
    if (peek() != delimiter_) break;
    ++position_;
  }
  take_line_end();
  // With several columns a line of spaces cannot be a row, since a row of nulls would have delimiters.
  is_padding_ = header_.size() > 1 && cell_ends_.size() == 1 && starts_plain && base::trim(record_).empty();
  return true;
}

bool CsvReader::keeps_blank_record() {
  if (blank_rows_ == BlankRows::Skip) return false;
  if (blank_rows_ == BlankRows::Refuse) {
    fail_here(
        "every cell of this row is empty; say `--blank-rows skip` if it is padding, or `--blank-rows keep` if "
        "it is a row of nulls");
  }
  return true;
}

bool CsvReader::next() {
  do {
    if (!read_record()) return false;
  } while (is_padding_ || (record_.empty() && !keeps_blank_record()));
  if (cell_ends_.size() != header_.size()) {
    fail_here(fmt::format("this row has {}, and the header has {}{}", base::counted(std::ssize(cell_ends_), "cell"),
                          header_.size(),
                          header_.size() == 1 ? "; the first line must be the header, with no title above it" : ""));
  }
  return true;
}

}  // namespace stipule::text
