// What a CSV file's first rows say of its delimiter and header. Where they allow two readings, these throw
// Inconclusive.
#pragma once

#include "text/csv_reader.hpp"

namespace stipule::text {

// How many of the first rows are looked at.
constexpr std::size_t kSniffedRows = 20;

// The delimiters that a file may use without saying so, the standard one first.
const std::vector<std::string>& usual_delimiters();

// The delimiter that splits the header, or nothing. `rows_with` gives the header and some rows, as one splits them.
std::optional<std::string> sniff_delimiter(const std::function<std::vector<Row>(const std::string&)>& rows_with,
                                           const std::string& file);

// Throws if the first row looks like the rows beneath it, and so is likelier to be data than names.
void require_header(const std::vector<Row>& rows, const std::string& file);

// `field1`, `field2` and so on, for a table with no header.
std::vector<std::string> numbered_labels(std::size_t count);

}  // namespace stipule::text
