#pragma once

#include <stipule/rows.hpp>

#include "text/numbers.hpp"
#include "text/tokenizer.hpp"

namespace stipule::text {

constexpr int kLastHeaderRow = 10'000;

// Throws if any of them cannot be used.
void check(const CsvOptions& options);
NumberStyle number_style(const CsvOptions& options);

// Each gives why it cannot be used, or nothing.
std::string fault_in(const Dialect& dialect);
std::string fault_in(const NumberStyle& style);

}  // namespace stipule::text
