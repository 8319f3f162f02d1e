#include "contract/diagnostics.hpp"

#include <fmt/format.h>

#include "base/strings.hpp"

namespace stipule::contract {
namespace {

constexpr std::size_t kMaxDiagnostics = 100;

// The count of hex digits after `\x`, `\u` or `\U`, and 0 after any other letter.
std::size_t escape_digits(char letter) {
  const std::size_t rank = std::string_view("xuU").find(letter);
  return rank == std::string_view::npos ? 0 : std::size_t{2} << rank;
}

// The offset of the numeric escape that stands for the character that `byte` starts, or npos if it is written
// literally.
std::size_t numeric_escape(const std::string& source, std::size_t from, char byte) {
  if (static_cast<unsigned char>(byte) < 0x80) return std::string::npos;
  for (std::size_t at = from; at + 1 < source.size() && source[at] != byte; ++at) {
    if (source[at] == '\\' && escape_digits(source[at + 1]) > 0) return at;
  }
  return std::string::npos;
}

// The source offset of byte `index` of a scalar. Quoting, escapes and folding add to the source, but keep the order of
// the visible characters, so each is matched with its next occurrence.
std::size_t source_offset(const SourceString& text, std::size_t index) {
  const std::string& source = text.source->text;
  if (source == text.value) return std::min(index, source.size());
  std::size_t at = std::min(text.offset, source.size());
  if (text.value.empty() || at == source.size()) return at;
  if (base::is_any_of(source[at], '|', '>')) at = std::min(source.find('\n', at), source.size());
  const bool has_escapes = source[at] == '"';
  if (base::is_any_of(source[at], '"', '\'')) ++at;
  for (std::size_t i = 0; i < text.value.size(); ++i) {
    if (base::is_space(text.value[i])) continue;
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

Diagnostic Diagnostics::locate(const SourceString& at, const cel::ExprError& issue) const {
  Diagnostic diagnostic{.code = issue.code, .rule = rule_, .message = issue.message, .help = issue.help};
  if (!at.source) return diagnostic;
  const std::string_view source = at.source->text;
  const std::size_t begin = source_offset(at, issue.span.begin);
  const std::string_view before = source.substr(0, begin);
  const std::size_t line_start = before.rfind('\n') + 1;
  const std::size_t line_end = std::min(source.find_first_of("\r\n", begin), source.size());
  const std::size_t end = issue.span.end > issue.span.begin ? source_offset(at, issue.span.end - 1) + 1 : begin;
  diagnostic.file = at.source->origin;
  diagnostic.line = 1 + static_cast<int>(std::ranges::count(before, '\n'));
  diagnostic.column = 1 + static_cast<int>(base::character_count(before.substr(line_start)));
  const std::string_view marked = source.substr(begin, std::clamp(end, begin, line_end) - begin);
  diagnostic.width = std::max(1, static_cast<int>(base::character_count(marked)));
  diagnostic.source_line = source.substr(line_start, line_end - line_start);
  return diagnostic;
}

void Diagnostics::error(const std::string& code, const SourceString& at, const std::string& message,
                        const std::string& help) {
  error(at, {code, message, help, {0, at.value.size()}});
}

void Diagnostics::error(const SourceString& at, const cel::ExprError& issue) {
  if (++error_count_ <= kMaxDiagnostics) errors_.push_back(locate(at, issue));
}

void Diagnostics::warn(const std::string& code, const SourceString& at, const std::string& message,
                       const std::string& help) {
  if (warnings_.size() == kMaxDiagnostics) return;
  warnings_.push_back(locate(at, {code, message, help, {0, at.value.size()}}));
  warnings_.back().warning = true;
}

void Diagnostics::throw_if_any() const {
  if (errors_.empty()) return;
  std::vector<Diagnostic> ordered = errors_;
  std::ranges::stable_sort(ordered, {}, [](const Diagnostic& each) { return std::tie(each.file, each.line); });
  std::string message = heading_ + ":";
  for (const Diagnostic& diagnostic : ordered) {
    for (const std::string& line : base::split(diagnostic.to_text(), '\n')) message += "\n  " + line;
  }
  if (error_count_ > ordered.size()) message += fmt::format("\n  and {} more", error_count_ - ordered.size());
  throw Error(code_, message, {.diagnostics = ordered});
}

}  // namespace stipule::contract
