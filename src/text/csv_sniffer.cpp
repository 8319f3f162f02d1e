#include "text/csv_sniffer.hpp"

#include "base/strings.hpp"
#include "text/parse_value.hpp"
#include "text/inconclusive.hpp"
#include "text/numbers.hpp"
#include "text/times.hpp"

namespace stipule::text {
namespace {

enum class Content : std::uint8_t { Missing, Year, Number, Time, Boolean, Text };

bool is_time(std::string_view cell) {
  return parse_timestamp(cell) ||
         std::ranges::any_of(std::array{TimeKind::Date, TimeKind::Datetime, TimeKind::Time}, [&](TimeKind kind) {
           return parse_moment(cell, kind, "default") ||
                  std::ranges::any_of(common_patterns(kind), [&](const std::string& pattern) {
                    return parse_moment(cell, kind, pattern).has_value();
                  });
         });
}

Content content_of(std::string_view written) {
  const std::string_view cell = base::trim(written);
  if (base::is_any_of(base::lower(cell), "", "na", "n/a", "nan", "null", "-")) return Content::Missing;
  if (parse_bool(cell)) return Content::Boolean;
  if (const auto whole = parse_int(cell)) return *whole >= 1700 && *whole <= 2200 ? Content::Year : Content::Number;
  if (Decimal::parse(cell) || Decimal::parse(plain_number(cell, {",", "."}))) return Content::Number;
  return is_time(cell) ? Content::Time : Content::Text;
}

// What a column holds beneath the first row.
Content content_beneath(const std::vector<Row>& rows, std::size_t column) {
  Content all = Content::Missing;
  for (std::size_t i = 1; i < rows.size(); ++i) {
    const Content one = column < rows[i].cells.size() ? content_of(rows[i].cells[column]) : Content::Missing;
    if (one == Content::Missing) continue;
    const bool are_numbers = std::max(all, one) == Content::Number;
    all = base::is_any_of(all, Content::Missing, one) ? one : (are_numbers ? Content::Number : Content::Text);
  }
  return all;
}

}  // namespace

const std::vector<std::string>& usual_delimiters() {
  static const std::vector<std::string> delimiters = {",", ";", "\t", "|"};
  return delimiters;
}

std::optional<std::string> sniff_delimiter(const std::function<std::vector<Row>(const std::string&)>& rows_with,
                                           const std::string& file) {
  std::vector<std::string> splitting;
  std::vector<std::string> regular;
  std::int64_t line = 0;
  for (const std::string& delimiter : usual_delimiters()) {
    // A name such as `lat|lon` is common in a file that has another delimiter.
    if (delimiter == "|" && !regular.empty()) break;
    const std::vector<Row> rows = rows_with(delimiter);
    if (rows.empty() || rows[0].cells.size() < 2 || rows[0].fault != QuoteFault::None) continue;
    line = rows[0].line;
    splitting.push_back(delimiter);
    if (std::ranges::all_of(rows, [&](const Row& row) { return row.cells.size() == rows[0].cells.size(); }))
      regular.push_back(delimiter);
  }
  if (splitting.empty()) return std::nullopt;
  if (splitting.size() == 1) return splitting[0];
  if (regular.size() == 1) return regular[0];
  fail_inconclusive(
      "{}:{}: the header holds more than one of comma, semicolon, tab and `|`; say which splits it with `--delimiter`",
      base::printable(file), line);
}

void require_header(const std::vector<Row>& rows, const std::string& file) {
  const std::string* like_data = nullptr;
  for (std::size_t column = 0; !rows.empty() && column < rows[0].cells.size(); ++column) {
    const Content label = content_of(rows[0].cells[column]);
    const Content body = content_beneath(rows, column);
    if (label == Content::Missing || body == Content::Text) continue;
    // Years and dates are common as the names of columns of numbers.
    const bool is_alike = label == body || (label == Content::Number && body < Content::Number);
    if (!is_alike && body != Content::Missing) return;
    if (is_alike && like_data == nullptr) like_data = &rows[0].cells[column];
  }
  if (like_data == nullptr) return;
  fail_inconclusive(
      "{}:{}: the first row looks like data, not names (`{}`); say `--no-header` if it is data, or `--header-row {}` "
      "if it is the header",
      base::printable(file), rows[0].line, base::excerpt(*like_data), rows[0].number);
}

std::vector<std::string> numbered_labels(std::size_t count) {
  std::vector<std::string> labels;
  while (labels.size() < count) labels.push_back(fmt::format("field{}", labels.size() + 1));
  return labels;
}

}  // namespace stipule::text
