#include "contract/diagnostics.hpp"

#include <fmt/format.h>

#include "base/strings.hpp"

namespace stipule::contract {
namespace {

constexpr std::size_t kMostDiagnostics = 100;

// Of `\x`, `\u` and `\U`; 0 after any other letter.
std::size_t escape_digits(char letter) {
  const std::size_t rank = std::string_view("xuU").find(letter);
  return rank == std::string_view::npos ? 0 : std::size_t{2} << rank;
}

// Where the next character is written by its number, if `byte` starts one that is not written as itself.
std::size_t numeric_escape(const std::string& source, std::size_t from, char byte) {
  if (static_cast<unsigned char>(byte) < 0x80) return std::string::npos;
  for (std::size_t at = from; at + 1 < source.size() && source[at] != byte; ++at) {
    if (source[at] == '\\' && escape_digits(source[at + 1]) > 0) return at;
  }
  return std::string::npos;
}

// Where byte `index` of a scalar was written. Quoting, escapes and folding add to the source but keep the order of
// the visible characters, so each is matched with its next occurrence.
std::size_t source_offset(const Text& text, std::size_t index) {
  const std::string& source = text.source->text;
  if (source == text.value) return std::min(index, source.size());
  std::size_t at = std::min(text.offset, source.size());
  if (text.value.empty() || at == source.size()) return at;
  if (base::is_any_of(source[at], '|', '>')) at = std::min(source.find('\n', at), source.size());
  const bool has_escapes = source[at] == '"';
  if (base::is_any_of(source[at], '"', '\'')) ++at;
  for (std::size_t i = 0; i < text.value.size(); ++i) {
    if (base::is_blank(text.value[i])) continue;
    const std::size_t escape = has_escapes ? numeric_escape(source, at, text.value[i]) : std::string::npos;
    if (escape != std::string::npos) {
      while (base::is_continuation_byte(text.value[i + 1])) ++i;
      if (i >= index) return escape;
      at = escape + 2 + escape_digits(source[escape + 1]);
      continue;
    }
    at = source.find(text.value[i], at);
    if (at == std::string::npos) return std::min(text.offset, source.size());
    if (i >= index) break;
    ++at;
  }
  return at;
}

}  // namespace

Diagnostic Diagnostics::place(const Text& at, const cel::Fault& fault) const {
  Diagnostic found{.code = fault.code, .rule = rule_, .message = fault.message, .help = fault.help};
  if (!at.source) return found;
  const std::string_view source = at.source->text;
  const std::size_t begin = source_offset(at, fault.span.begin);
  const std::string_view before = source.substr(0, begin);
  const std::size_t line_start = before.rfind('\n') + 1;
  const std::size_t line_end = std::min(source.find_first_of("\r\n", begin), source.size());
  const std::size_t end = fault.span.end > fault.span.begin ? source_offset(at, fault.span.end - 1) + 1 : begin;
  found.file = at.source->origin;
  found.line = 1 + static_cast<int>(std::ranges::count(before, '\n'));
  found.column = 1 + static_cast<int>(base::character_count(before.substr(line_start)));
  const std::string_view marked = source.substr(begin, std::clamp(end, begin, line_end) - begin);
  found.width = std::max(1, static_cast<int>(base::character_count(marked)));
  found.source_line = source.substr(line_start, line_end - line_start);
  return found;
}

void Diagnostics::error(const std::string& code, const Text& at, const std::string& message, const std::string& help) {
  error(at, {code, message, help, {0, at.value.size()}});
}

void Diagnostics::error(const Text& at, const cel::Fault& fault) {
  if (++error_count_ <= kMostDiagnostics) errors_.push_back(place(at, fault));
}

void Diagnostics::warn(const Text& at, const cel::Fault& fault) {
  if (warnings_.size() == kMostDiagnostics) return;
  warnings_.push_back(place(at, fault));
  warnings_.back().warning = true;
}

void Diagnostics::throw_if_any(std::string_view subject) const {
  if (errors_.empty()) return;
  std::vector<Diagnostic> ordered = errors_;
  std::ranges::stable_sort(ordered, {}, [](const Diagnostic& each) { return std::tie(each.file, each.line); });
  std::string message = fmt::format("{} does not compile:", subject);
  for (const Diagnostic& diagnostic : ordered) {
    for (const std::string& line : base::split(diagnostic.to_text(), '\n')) message += "\n  " + line;
  }
  if (error_count_ > ordered.size()) message += fmt::format("\n  and {} more", error_count_ - ordered.size());
  throw Error(ErrorKind::Compile, message, {.diagnostics = ordered});
}

}  // namespace stipule::contract
