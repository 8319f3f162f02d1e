// The sniffer, which infers a CSV file's delimiter and header from its first rows. Ambiguity throws Inconclusive.
#pragma once

#include "text/csv_reader.hpp"

namespace stipule::text {

constexpr std::size_t kSniffedRows = 20;

// The delimiters that the sniffer tries, the comma first.
const std::vector<std::string>& candidate_delimiters();

// The delimiter that splits the header, or nothing. `rows_with` gives the first rows as a candidate splits them.
std::optional<std::string> sniff_delimiter(const std::function<std::vector<PreviewRow>(const std::string&)>& rows_with,
                                           const std::string& file);

// Throws if the first row looks like the rows beneath it, and so is likelier to be data than names.
void require_header(const std::vector<PreviewRow>& rows, const std::string& file);

// Gives `field1`, `field2` and so on, for a table with no header.
std::vector<std::string> numbered_labels(std::size_t count);

}  // namespace stipule::text
