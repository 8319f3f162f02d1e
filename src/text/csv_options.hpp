// Validation of the options that say how a CSV file is read.
#pragma once

#include <stipule/rows.hpp>

#include "text/numbers.hpp"
#include "text/tokenizer.hpp"

namespace stipule::text {

constexpr int kMaxHeaderRow = 10'000;

// Throws if any option cannot be used.
void validate_csv_options(const CsvOptions& options);
NumberFormat number_format(const CsvOptions& options);

// Each overload gives the reason that its argument cannot be used, or an empty string.
std::string option_error(const CsvDialect& dialect);
std::string option_error(const NumberFormat& format);

}  // namespace stipule::text
