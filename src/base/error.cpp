#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <stipule/error.hpp>

#include "base/strings.hpp"

namespace stipule {

std::string_view to_string(ErrorKind kind) {
  static constexpr std::array names = {"Compile",         "UnknownContract", "Denied",    "NotWritten", "NotServable",
                                       "GuaranteeFailed", "Violated",        "Refused",   "Ungated",    "Invalid",
                                       "Execution",       "Limit",           "Cancelled", "Io",         "Conflict",
                                       "BudgetExhausted", "Signing"};
  return names.at(static_cast<std::size_t>(kind));
}

Error::Error(ErrorKind kind, const std::string& message, ErrorDetails details)
    : std::runtime_error(message), kind_(kind), details_(std::move(details)) {}

bool Error::is_refusal() const {
  using enum ErrorKind;
  return base::is_any_of(kind_, UnknownContract, Denied, NotServable, GuaranteeFailed, Violated, Refused,
                         BudgetExhausted);
}

std::string Diagnostic::to_text() const {
  std::string text = fmt::format("{}[{}]", warning ? "warning" : "error", code);
  if (!rule.empty()) text += fmt::format(" rule `{}`", base::printable(rule));
  text += ": " + base::printable(message);
  if (line > 0) {
    // A contract in compact JSON is one long line, of which only the part around the fault is shown.
    constexpr std::size_t kContext = 100;
    const auto before = static_cast<std::size_t>(std::max(column, 1) - 1);
    const std::size_t skipped = before > kContext ? before - kContext : 0;
    std::string_view rest = source_line;
    rest.remove_prefix(base::first_characters(rest, skipped).size());
    std::string shown(base::first_characters(rest, before - skipped + kContext));
    std::ranges::replace_if(shown, base::is_control, ' ');
    const std::string gutter(std::to_string(line).size(), ' ');
    const std::string carets(std::clamp<std::size_t>(width, 1, kContext), '^');
    text += fmt::format("\n{0}--> {1}:{2}:{3}\n{2} | {4}\n{0} | {5}{6}", gutter, file, line, column, shown,
                        std::string(before - skipped, ' '), carets);
  }
  if (!help.empty()) text += "\n  help: " + base::printable(help);
  return text;
}

}  // namespace stipule
