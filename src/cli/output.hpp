// What several commands print. Results go to standard output, and notes and warnings to standard error.
#pragma once

#include <cstdint>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <stipule/reports.hpp>

namespace stipule::cli {

template <class... Args>
void print_line(fmt::format_string<Args...> format, Args&&... args) {
  std::cout << fmt::format(format, std::forward<Args>(args)...) << '\n';
}

void print_note(const std::string& text);
void print_notes(const std::vector<std::string>& notes);

// Prints a report as JSON or as `text`, and then its notes, if it has any.
template <class Report>
void print_report(const Report& report, bool as_json, const std::string& text) {
  print_line("{}", as_json ? to_json(report) : text);
  if constexpr (requires { report.notes; }) print_notes(report.notes);
}

void print_warnings(const std::vector<Diagnostic>& warnings);
// Tells the caller what a contract did to a result: its shapes, its unmet guarantees and the rows that it left out.
void print_resolution_notes(const Resolution& resolution);
void print_widening_notes(const std::vector<std::string>& changes);
// Prints a document as it was written, so that it can follow some comments.
void print_document(std::string_view document);
// Such as "pii of shop, for shop/orders".
std::string policy_summary(const PolicyInfo& policy);

// Passes whole characters to standard output, with control characters escaped, so that data cannot drive a terminal.
class TerminalSafeOutput : public std::streambuf {
 protected:
  std::streamsize xsputn(const char* bytes, std::streamsize count) override;
  int sync() override { return std::cout.flush() ? 0 : -1; }
};

[[noreturn]] void throw_usage_error(const std::string& message);

// Returns a count with its noun, such as "1 file" or "2 files".
std::string count_text(std::int64_t count, std::string_view noun);
std::string rows_text(std::int64_t count);
// An amount of a privacy budget.
std::string loss_text(double epsilon, std::optional<double> delta);
std::string validity_text(const std::vector<std::string>& breached, const std::vector<std::string>& broken_keys);
// Abbreviates a hash for display.
std::string short_hash(const std::string& hash);
// Replaces control characters with spaces, so that text from data cannot forge a line of output. Trims the end.
std::string one_line(std::string text);

}  // namespace stipule::cli
