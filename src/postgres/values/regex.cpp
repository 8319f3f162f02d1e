#include "postgres/values/regex.hpp"

#include <deque>
#include <span>

#include "base/plugins/regex.hpp"
#include "postgres/errors.hpp"
#include "postgres/values/cursor.hpp"
#include "postgres/values/regex_syntax.hpp"
#include "postgres/values/text_functions.hpp"

namespace stipule::postgres {
namespace {

class CompiledRegex {
 public:
  // Gives an expression that suits this text. The reference lasts until the thread's next call.
  static CompiledRegex& of(std::string_view text, std::string_view pattern, std::string_view flags) {
    constexpr std::size_t kMostKept = 16;
    thread_local std::deque<CompiledRegex> kept;
    const bool is_ascii = std::ranges::none_of(text, [](char c) { return static_cast<unsigned char>(c) >= 0x80; });
    const auto found = std::ranges::find_if(kept, [&](const CompiledRegex& each) {
      return each.is_for_ascii_ == is_ascii && each.pattern_ == pattern && each.flags_ == flags;
    });
    const bool is_new = found == kept.end();
    if (is_new && kept.size() == kMostKept) kept.pop_front();
    CompiledRegex& regex = is_new ? kept.emplace_back(pattern, flags, is_ascii) : *found;
    if (!is_ascii) regex.check_boundaries(text);
    return regex;
  }

  CompiledRegex(std::string_view pattern, std::string_view flags, bool is_for_ascii)
      : pattern_(pattern),
        flags_(flags),
        is_for_ascii_(is_for_ascii),
        syntax_(translate_regex(pattern, flags, is_for_ascii)) {}

  [[nodiscard]] bool has_groups() const { return syntax_.groups > 0; }

  bool matches(std::string_view text) { return preferring().found_in(text); }

  // PostgreSQL takes the longest of the leftmost matches, or the shortest if the quantifiers are lazy.
  std::optional<std::string_view> find(std::string_view text, std::size_t start) {
    if (syntax_.has_lazy && (syntax_.has_greedy || syntax_.has_branches))
      fail_unsupported("a lazy quantifier cannot be mixed with greedy ones, alternatives or quantified groups here");
    const RegexProgram& regex = syntax_.has_branches ? compile(longest_, syntax_.pattern, true) : preferring();
    std::string_view match;
    if (!regex.match(text, start, text.size(), RegexProgram::Anchor::None, {&match, 1})) return std::nullopt;
    return match;
  }

  // The two engines share out a match by different rules, so it must be sure that they agree.
  RegexGroups groups(std::string_view text, std::string_view match) {
    if (syntax_.has_opaque_repetition || (syntax_.has_branches && !has_one_way(text, match)))
      fail_unsupported("the groups of this regular expression may divide its match in more than one way");
    const auto parts = divide(preferring(), text, match);
    RegexGroups found;
    for (const auto& part : std::span(parts).subspan(1))
      found.push_back(part.data() == nullptr ? std::nullopt : std::optional(part));
    return found;
  }

 private:
  static const RegexProgram& compile(std::unique_ptr<const RegexProgram>& slot, const std::string& pattern,
                                     bool is_longest) {
    if (!slot) slot = compile_regex(pattern, {.takes_longest = is_longest});
    if (!slot->error().empty()) fail_unsupported("this regular expression is too large");
    return *slot;
  }

  static std::vector<std::string_view> divide(const RegexProgram& regex, std::string_view text,
                                              std::string_view match) {
    std::vector<std::string_view> parts(regex.group_count() + 1);
    const auto start = static_cast<std::size_t>(match.data() - text.data());
    std::ignore = regex.match(text, start, start + match.size(), RegexProgram::Anchor::Both, parts);
    return parts;
  }

  bool has_one_way(std::string_view text, std::string_view match) {
    const auto choices = [&](const RegexProgram& regex) {
      const auto parts = divide(regex, text, match);
      std::vector<std::pair<const char*, std::size_t>> extents;
      for (const std::size_t number : regex.named_groups())
        extents.emplace_back(parts[number].data(), parts[number].size());
      return extents;
    };
    return choices(compile(first_way_, syntax_.first_way, false)) ==
           choices(compile(last_way_, syntax_.last_way, false));
  }

  const RegexProgram& preferring() { return compile(preferring_, syntax_.pattern, false); }

  // RE2 takes only ASCII for a word's characters, and can find a non-boundary inside another character.
  void check_boundaries(std::string_view text) const {
    if (!syntax_.has_word_boundary && !syntax_.has_non_boundary) return;
    for (TextCursor cursor{text}; !cursor.at_end();) {
      const char32_t code = code_point_of(cursor.take_character());
      if (code >= 0x80 && (syntax_.has_non_boundary || is_alphanumeric(code)))
        fail_unsupported("word boundaries in a regular expression are supported only on ASCII text");
    }
  }

  std::string pattern_;
  std::string flags_;
  bool is_for_ascii_;
  TranslatedRegex syntax_;
  std::unique_ptr<const RegexProgram> preferring_;
  std::unique_ptr<const RegexProgram> longest_;
  std::unique_ptr<const RegexProgram> first_way_;
  std::unique_ptr<const RegexProgram> last_way_;
};

CompiledRegex& single_match_regex(std::string_view text, std::string_view pattern, std::string_view flags) {
  if (flags.find('g') != std::string_view::npos)
    fail_sql(sqlstate::kInvalidParameterValue, "this function does not take the flag g");
  return CompiledRegex::of(text, pattern, flags);
}

// Calls `use` with each match and where it starts, until it gives false.
template <class Use>
void for_each_match(CompiledRegex& regex, std::string_view text, const Use& use) {
  for (std::size_t start = 0; start <= text.size();) {
    const auto match = regex.find(text, start);
    if (!match) return;
    const auto position = static_cast<std::size_t>(match->data() - text.data());
    if (!use(*match, position)) return;
    start = position + match->size();
    if (match->empty()) start += std::max<std::size_t>(TextCursor{text.substr(start)}.take_character().size(), 1);
  }
}

}  // namespace

bool regexp_like(std::string_view text, std::string_view pattern, std::string_view flags) {
  return single_match_regex(text, pattern, flags).matches(text);
}

std::string regexp_replace(std::string_view text, std::string_view pattern, std::string_view replacement,
                           std::string_view flags) {
  constexpr std::size_t kLongestResult = std::size_t{1} << 28U;
  CompiledRegex& regex = CompiledRegex::of(text, pattern, flags);
  std::string out;
  std::size_t copied = 0;
  for_each_match(regex, text, [&](std::string_view match, std::size_t position) {
    out += text.substr(copied, position - copied);
    copied = position + match.size();
    std::optional<RegexGroups> groups;
    for (TextCursor cursor{replacement}; !cursor.at_end();) {
      if (out.size() > kLongestResult) fail_sql(sqlstate::kProgramLimitExceeded, "the replaced text is too long");
      if (cursor.accept("\\&")) {
        out += match;
      } else if (cursor.peek() == '\\' && cursor.peek(1) >= '1' && cursor.peek(1) <= '9') {
        const auto group = static_cast<std::size_t>(cursor.take(2)[1] - '1');
        if (!groups) groups = regex.groups(text, match);
        if (group < groups->size()) out += (*groups)[group].value_or("");
      } else {
        out += cursor.accept("\\\\") ? "\\" : cursor.take(1);
      }
    }
    return flags.find('g') != std::string_view::npos;
  });
  return out += text.substr(copied);
}

std::optional<RegexGroups> regexp_match(std::string_view text, std::string_view pattern, std::string_view flags) {
  CompiledRegex& regex = single_match_regex(text, pattern, flags);
  const auto match = regex.find(text, 0);
  if (!match) return std::nullopt;
  return regex.has_groups() ? regex.groups(text, *match) : RegexGroups{match};
}

std::optional<std::string_view> regexp_substring(std::string_view text, std::string_view pattern) {
  const auto groups = regexp_match(text, pattern, "");
  return groups ? groups->front() : std::nullopt;
}

std::vector<std::string_view> regexp_split(std::string_view text, std::string_view pattern, std::string_view flags) {
  std::vector<std::string_view> pieces;
  std::size_t piece_start = 0;
  for_each_match(single_match_regex(text, pattern, flags), text, [&](std::string_view match, std::size_t position) {
    // An empty match splits nothing at either end, or just after another match.
    if (position == text.size() || position + match.size() == piece_start) return true;
    pieces.push_back(text.substr(piece_start, position - piece_start));
    piece_start = position + match.size();
    return true;
  });
  pieces.push_back(text.substr(piece_start));
  return pieces;
}

std::string similar_pattern(std::string_view pattern, std::string_view escape) {
  if (base::character_count(escape) > 1) fail_sql("22025", "an escape must be one character, or none");
  std::string out = "^(?:";
  int open_brackets = 0;
  std::size_t first_member = 0;  // A closing bracket here in `out` is a member of the set.
  for (TextCursor cursor{pattern}; !cursor.at_end();) {
    const std::string_view next = cursor.take_character();
    if (next == escape) {
      if (cursor.peek() == '"' && open_brackets == 0) fail_unsupported("SIMILAR TO with marked parts is not supported");
      if (!cursor.at_end()) out.append("\\").append(cursor.take_character());
    } else if (open_brackets > 0) {
      if (next == "]" && out.size() != first_member) --open_brackets;
      if (next == "[") ++open_brackets;
      out += next == "\\" ? "\\\\" : next;
    } else if (next == "[") {
      out += escape != "^" && cursor.accept('^') ? "[^" : "[";
      open_brackets = 1;
      first_member = out.size();
    } else if (next == "%" || next == "_") {
      out += next == "%" ? ".*" : ".";
    } else {
      if (base::is_any_of(next, "\\", ".", "^", "$")) out += '\\';
      out += next == "(" ? "(?:" : next;
    }
  }
  return out + ")$";
}

}  // namespace stipule::postgres
