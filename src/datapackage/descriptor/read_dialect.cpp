#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "text/csv_options.hpp"

namespace stipule::datapackage {
namespace {

std::vector<std::int64_t> row_numbers(const Keys& keys, std::string_view key, std::int64_t last, const Notes& notes) {
  std::set<std::int64_t> numbers;
  for (const Json& number : keys.list(key)) {
    if (number.is_number_integer() && number >= 1 && number <= last) {
      numbers.insert(number.get<std::int64_t>());
    } else {
      notes.fault(
          fmt::format("`{}` holds {}, which is no row number from 1 to {}", key, shown(base::compact(number)), last));
    }
  }
  return {numbers.begin(), numbers.end()};
}

text::Dialect read_csv_dialect(const Keys& keys, const CsvOptions& options, const Notes& notes) {
  text::Dialect dialect{.delimiter = keys.text("delimiter").value_or(options.delimiter),
                        .line_end = keys.text("lineTerminator").value_or(""),
                        .quote = keys.text("quoteChar").value_or("\""),
                        .double_quote = keys.flag("doubleQuote").value_or(true),
                        .escape = keys.text("escapeChar").value_or(""),
                        .comment = keys.text("commentChar").value_or(""),
                        .null_sequence = keys.text("nullSequence").value_or(""),
                        .skip_initial_space = keys.flag("skipInitialSpace").value_or(options.skip_initial_space)};
  // Editors and version control change these without touching the descriptor.
  if (base::is_any_of(dialect.line_end, "\n", "\r\n", "\r")) dialect.line_end.clear();
  text::Dialect tried = dialect;
  if (tried.delimiter.empty()) tried.delimiter = ",";
  const std::string fault = text::fault_in(tried);
  if (fault.empty()) return dialect;
  notes.fault("in its dialect, " + fault);
  return {.delimiter = ""};
}

}  // namespace

TableDialect read_dialect(const Json& json, const CsvOptions& options, const Notes& notes) {
  static const Names kKnown = {"delimiter",
                               "lineTerminator",
                               "quoteChar",
                               "doubleQuote",
                               "escapeChar",
                               "commentChar",
                               "nullSequence",
                               "skipInitialSpace",
                               "header",
                               "headerRows",
                               "headerJoin",
                               "commentRows",
                               "caseSensitiveHeader",
                               "property",
                               "itemType",
                               "itemKeys",
                               "table",
                               "sheetNumber",
                               "sheetName",
                               "csvddfVersion",
                               "$schema",
                               "csv",
                               "title",
                               "description",
                               "name"};
  // frictionless-py writes the keys of CSV one level down.
  Json flat = json;
  if (const Json* nested = member(json, "csv"); nested != nullptr && nested->is_object()) flat.update(*nested);
  for (const auto& [key, value] : flat.items()) {
    if (!base::contains(kKnown, key) && check_key_name(flat, key, DescriptorPart::Dialect, notes))
      notes.flaw(fmt::format("its dialect has {}, which is not supported", shown(key)), base::suggestion(key, kKnown));
  }
  const Keys keys(flat, notes);
  const auto comment_rows = row_numbers(keys, "commentRows", std::numeric_limits<std::int64_t>::max(), notes);
  const std::optional<bool> has_header = keys.flag("header");
  TableDialect dialect{.csv = read_csv_dialect(keys, options, notes),
                       .has_header = has_header.value_or(!options.no_header),
                       .is_header_declared = has_header.has_value(),
                       .header_rows = row_numbers(keys, "headerRows", text::kLastHeaderRow, notes),
                       .header_join = keys.text("headerJoin").value_or(" "),
                       .comment_rows = {comment_rows.begin(), comment_rows.end()},
                       .is_case_sensitive = keys.flag("caseSensitiveHeader").value_or(false),
                       .property = keys.text("property").value_or(""),
                       .item_type = keys.text("itemType").value_or(""),
                       .item_keys = keys.texts("itemKeys").value_or(Names()),
                       .table = keys.text("table").value_or("")};
  if (dialect.header_rows.empty() && options.header_row > 0) dialect.header_rows = {options.header_row};
  if (!base::is_any_of(dialect.item_type, "", "array", "object")) notes.fault("`itemType` must be `array` or `object`");
  return dialect;
}

}  // namespace stipule::datapackage
