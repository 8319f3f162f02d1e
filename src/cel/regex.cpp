#include "cel/regex.hpp"

#include "base/plugins/regex.hpp"

namespace stipule::cel {
namespace {

// The members of the Unicode class that `\` and this letter name. Empty for any other escape.
std::string_view unicode_class(char letter) {
  switch (letter) {
    case 'd': return R"(\p{Nd})";
    case 'D': return R"(\P{Nd})";
    case 'w': return R"(\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc})";
    case 'W': return R"(\p{No}\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}\p{S}\p{Z}\p{C})";
    case 's': return R"(\t-\r\x{85}\p{Z})";
    case 'S':
      return R"(\x{0}-\x{8}\x{e}-\x{1f}!-\x{84}\x{86}-\x{9f}\x{a1}-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027})"
             R"(\x{202a}-\x{202e}\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{10ffff})";
    default: return {};
  }
}

// The length of the token that starts `rest`, which must not be split when it is copied.
std::size_t verbatim_length(std::string_view rest, bool in_brackets) {
  const auto through = [&](std::string_view closer) {
    const std::size_t end = rest.find(closer, 2);
    return end == std::string_view::npos ? rest.size() : end + closer.size();
  };
  if (rest.starts_with("\\Q")) return through("\\E");
  if (rest.starts_with('\\')) return std::min<std::size_t>(2, rest.size());
  if (in_brackets) return rest.starts_with("[:") && rest.find(":]", 2) != std::string_view::npos ? through(":]") : 1;
  for (const std::string_view opener : {"[^]", "[]"}) {
    if (rest.starts_with(opener)) return opener.size();
  }
  return 1;
}

std::string expand_unicode_classes(std::string_view rest) {
  std::string result;
  bool in_brackets = false;
  while (!rest.empty()) {
    const std::string_view token = rest.substr(0, verbatim_length(rest, in_brackets));
    const std::string_view members = token.size() == 2 && token[0] == '\\' ? unicode_class(token[1]) : "";
    if (members.empty()) {
      result += token;
    } else {
      result.append(in_brackets ? "" : "[").append(members).append(in_brackets ? "" : "]");
    }
    in_brackets = in_brackets ? token != "]" : token[0] == '[';
    rest.remove_prefix(token.size());
  }
  return result;
}

}  // namespace

Regex::Regex(std::string_view source, Classes classes) {
  // Unicode classes are large, and a counted repeat copies them.
  compiled_ = compile_regex(classes == Classes::Unicode ? expand_unicode_classes(source) : std::string(source),
                            {.captures = false, .max_bytes = std::int64_t{64} << 20U});
}

const std::string& Regex::error() const { return compiled_->error(); }

bool Regex::found_in(std::string_view text) const { return compiled_->found_in(text); }

bool Regex::matches_whole(std::string_view text) const { return compiled_->matches_whole(text); }

}  // namespace stipule::cel
