#include "output.hpp"

#include <algorithm>

#include <fmt/ranges.h>
#include <stipule/error.hpp>

namespace stipule::cli {

void print_note(const std::string& text) { std::cerr << "note: " << text << '\n'; }

void print_notes(const std::vector<std::string>& notes) { std::ranges::for_each(notes, print_note); }

void print_warnings(const std::vector<Diagnostic>& warnings) {
  for (const Diagnostic& warning : warnings) std::cerr << warning.to_text() << '\n';
}

void print_resolution_notes(const Resolution& resolution) {
  if (!resolution.shapes.empty())
    print_note(fmt::format("`{}` is shaped by {}", resolution.contract, fmt::join(resolution.shapes, ", ")));
  if (!resolution.annotations.empty()) {
    print_note(
        fmt::format("`{}` guarantees not met: {}", resolution.contract, fmt::join(resolution.annotations, ", ")));
  }
  std::vector<std::string> rules;
  for (const auto& [rule, count] : resolution.excluded) rules.push_back(fmt::format("{} ({})", rule, rows_text(count)));
  if (!rules.empty())
    print_note(fmt::format("`{}` left out rows that break its rules: {}", resolution.contract, fmt::join(rules, ", ")));
}

void print_widening_notes(const std::vector<std::string>& changes) {
  for (const std::string& change : changes) print_note("this may widen access: " + change);
}

void print_document(std::string_view document) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (document.starts_with(kByteOrderMark)) document.remove_prefix(kByteOrderMark.size());
  std::cout << document << (document.ends_with('\n') ? "" : "\n");
}

std::string policy_summary(const PolicyInfo& policy) {
  return one_line(
      fmt::format("{}{} of {}, for {}", policy.name, policy.version.empty() ? "" : " v" + policy.version, policy.owner,
                  policy.contracts.empty() ? "no contract" : fmt::format("{}", fmt::join(policy.contracts, ", "))));
}

std::streamsize TerminalSafeOutput::xsputn(const char* bytes, std::streamsize count) {
  std::string safe;
  for (std::streamsize i = 0; i < count; ++i) {
    const bool is_c1_control = bytes[i] == '\xc2' && i + 1 < count && static_cast<unsigned char>(bytes[i + 1]) < 0xa0;
    const auto byte = static_cast<unsigned char>(bytes[is_c1_control ? ++i : i]);
    if (is_c1_control || byte == 0x7f || (byte < ' ' && byte != '\n' && byte != '\t')) {
      safe += fmt::format("\\x{:02x}", byte);
    } else {
      safe += bytes[i];
    }
  }
  return std::cout << safe ? count : 0;
}

void throw_usage_error(const std::string& message) { throw Error(ErrorCode::InvalidRequest, message); }

std::string count_text(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string rows_text(std::int64_t count) { return count_text(count, "row"); }

std::string loss_text(double epsilon, std::optional<double> delta) {
  return fmt::format("{:.12g} epsilon{}", epsilon, delta ? fmt::format(" and {:.12g} delta", *delta) : "");
}

// A broken key stops no query, so the owner must not be told that the rows are withheld.
std::string validity_text(const std::vector<std::string>& breached, const std::vector<std::string>& broken_keys) {
  if (breached.empty()) return "valid";
  return fmt::format("NOT {} ({})", breached == broken_keys ? "VALID" : "SERVABLE", fmt::join(breached, ", "));
}

std::string short_hash(const std::string& hash) { return hash.substr(0, 16); }

std::string one_line(std::string text) {
  std::ranges::replace_if(text, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

}  // namespace stipule::cli
