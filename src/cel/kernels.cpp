#include "cel/kernels.hpp"

#include <array>

namespace stipule::cel::kernels {
namespace {

// The length in bytes of the Unicode white space character that starts `text`, or 0.
std::size_t leading_space(Text text) {
  if (text.empty()) return 0;
  if (static_cast<unsigned char>(text[0]) < 0xc2) return base::is_space(text[0]) ? 1 : 0;
  static constexpr std::array<Text, 8> kSpaces = {"\u0085", "\u00a0", "\u1680", "\u2028",
                                                  "\u2029", "\u202f", "\u205f", "\u3000"};
  for (const Text space : kSpaces) {
    if (text.starts_with(space)) return space.size();
  }
  const Text three = text.substr(0, 3);
  return three >= "\u2000" && three <= "\u200a" ? 3 : 0;
}

}  // namespace

Text trim(Text text) {
  while (const std::size_t width = leading_space(text)) text.remove_prefix(width);
  while (!text.empty()) {
    std::size_t last = text.size() - 1;
    while (last > 0 && base::is_continuation_byte(text[last])) --last;
    if (leading_space(text.substr(last)) == 0) break;
    text = text.substr(0, last);
  }
  return text;
}

std::string partial(Text text, Int visible) {
  std::string masked = "***";
  const Int hidden = visible > 0 ? length(text) - visible : 0;
  if (hidden > 0) masked += text.substr(base::first_characters(text, static_cast<std::size_t>(hidden)).size());
  return masked;
}

bool is_msisdn(Text text) {
  return text.size() == 12 && (text.starts_with("2541") || text.starts_with("2547")) &&
         std::ranges::all_of(text, base::is_digit);
}

bool is_email(Text text) {
  const std::size_t at = text.find('@');
  if (at == 0 || at == Text::npos || text.find('@', at + 1) != Text::npos) return false;
  const std::size_t dot = text.find('.', at + 2);
  if (dot == Text::npos || dot + 1 == text.size()) return false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_visible_ascii = text[i] > ' ' && static_cast<unsigned char>(text[i]) < 0x80;
    if (!is_visible_ascii && leading_space(text.substr(i)) > 0) return false;
  }
  return true;
}

}  // namespace stipule::cel::kernels
