// Prints a diagnostic as a compiler does, with a caret under the fault.
#include <algorithm>

#include <fmt/format.h>
#include <stipule/error.hpp>

#include "base/strings.hpp"

namespace stipule {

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
