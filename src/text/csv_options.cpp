#include "text/csv_options.hpp"

#include "base/fail.hpp"
#include "base/strings.hpp"
#include "text/byte_stream.hpp"
#include "text/times.hpp"

namespace stipule::text {

NumberFormat number_format(const CsvOptions& options) {
  return {.point = options.decimal_char.empty() ? "." : options.decimal_char, .group = options.group_char};
}

std::string option_error(const CsvDialect& dialect) {
  constexpr std::size_t kLongestToken = 16;
  for (const std::string* token :
       {&dialect.delimiter, &dialect.line_end, &dialect.quote, &dialect.escape, &dialect.comment}) {
    if (token->size() > kLongestToken)
      return fmt::format("`{}` is past the limit of {} bytes", base::excerpt(*token), kLongestToken);
  }
  if (dialect.delimiter.empty() || dialect.delimiter.find_first_of("\r\n") != std::string::npos) {
    return "the delimiter cannot be empty, or hold a line end";
  }
  if (base::character_count(dialect.quote) > 1 || base::character_count(dialect.escape) > 1 ||
      base::is_any_of(dialect.quote, "\r", "\n")) {
    return "the quote and the escape must each be one character, and no line end";
  }
  const bool clashes = base::is_any_of(dialect.delimiter, dialect.quote, dialect.escape, dialect.line_end);
  return clashes ? "the delimiter must differ from the quote, the escape and the line end" : "";
}

std::string option_error(const NumberFormat& format) {
  const bool has_digit = std::ranges::any_of(format.point + format.group, base::is_digit);
  return format.point.empty() || format.point == format.group || has_digit
             ? "the decimal mark and the group mark must differ, and hold no digit"
             : "";
}

void validate_csv_options(const CsvOptions& options) {
  decoding_stream(memory_stream(""), options.encoding);
  const auto require = [](std::string_view flag, const std::string& error) {
    if (!error.empty()) fail_request("{}: {}", flag, error);
  };
  if (!options.delimiter.empty()) require("--delimiter", option_error(CsvDialect{.delimiter = options.delimiter}));
  if (!options.date_format.empty()) require("--date-format", time_format_error(options.date_format));
  require("--decimal-char and --group-char", option_error(number_format(options)));
  if (options.header_row < 0 || options.header_row > kMaxHeaderRow)
    fail_request("--header-row: it must be from 1 to {}", kMaxHeaderRow);
  if (options.no_header && options.header_row > 0) fail_request("--no-header and --header-row do not go together");
}

}  // namespace stipule::text
