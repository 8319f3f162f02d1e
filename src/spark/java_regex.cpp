// Only whether there is a match matters, so greed and captures are dropped, and every class is written out.
#include "spark/java_regex.hpp"

#include <ranges>

#include "base/strings.hpp"
#include "spark/character_classes.hpp"
#include "spark/sql_literals.hpp"
#include "text/parse_value.hpp"
#include "text/scanner.hpp"

namespace stipule::spark {
namespace {

constexpr int kDeepestGroup = 100;
// Java uses stack for each iteration of a group that it may have to backtrack over.
constexpr std::int64_t kMostIterations = 100;
constexpr std::int64_t kUnbounded = 1'000'000;
constexpr char32_t kEndOfText = 0x110000;
constexpr std::string_view kAtEnd = "~z";

enum class RegexNodeKind : std::uint8_t { Character, Assertion, Sequence, Choice, Repeat };

struct RegexNode {
  RegexNodeKind kind = RegexNodeKind::Sequence;
  CodePointRanges characters;
  std::string_view assertion;  // In Java's syntax.
  std::vector<RegexNode> parts;
  std::int64_t min_count = 0;
  std::int64_t max_count = 0;
};

RegexNode assertion(std::string_view to_java) { return {.kind = RegexNodeKind::Assertion, .assertion = to_java}; }

struct RegexFlags {
  bool folds_case = false;
  bool has_lines = false;
  bool dot_takes_line_end = false;
};

class Re2Parser {
 public:
  explicit Re2Parser(std::string_view source) : in_(source) {}

  // Parses a group, up to the bracket that closes it.
  RegexNode group(RegexFlags flags, int depth) {
    if (depth > kDeepestGroup)
      throw UnsupportedOnSpark(fmt::format("its pattern nests more than {} groups", kDeepestGroup));
    RegexNode choice{.kind = RegexNodeKind::Choice, .parts = {{}}};
    while (!in_.at_end() && !in_.take(")")) {
      std::vector<RegexNode>& run = choice.parts.back().parts;
      if (in_.take("|")) {
        choice.parts.emplace_back();
      } else if (in_.take("(")) {
        RegexFlags inner = flags;
        opens_group(inner) ? void(run.push_back(group(inner, depth + 1))) : void(flags = inner);
      } else if (in_.take("\\Q")) {
        while (!in_.at_end() && !in_.take("\\E")) run.push_back(literal_character(flags));
      } else if (const auto count = repetition()) {
        in_.take("?");
        RegexNode repeat{.kind = RegexNodeKind::Repeat, .min_count = count->first, .max_count = count->second};
        repeat.parts.push_back(std::move(run.back()));
        run.back() = std::move(repeat);
      } else {
        run.push_back(atom(flags));
      }
    }
    return simplified(std::move(choice));
  }

 private:
  static RegexNode simplified(RegexNode choice) {
    RegexNode either{.kind = RegexNodeKind::Character};
    for (const RegexNode& run : choice.parts) {
      if (run.parts.size() != 1 || run.parts[0].kind != RegexNodeKind::Character) return choice;
      either.characters = union_of(either.characters, run.parts[0].characters);
    }
    return either;
  }

  std::string_view take(std::size_t length) {
    const std::string_view taken = in_.rest().substr(0, length);
    in_.take(taken);
    return taken;
  }

  // Reads a group's prefix. Gives false for one such as `(?i)`, which only sets flags.
  bool opens_group(RegexFlags& flags) {
    if (!in_.take("?")) return true;
    if (in_.take("P<") || in_.take("<")) return !take(in_.rest().find('>') + 1).empty();
    for (bool is_set = true; !in_.take(":");) {
      const char letter = take(1).at(0);
      if (letter == ')') return false;
      is_set = is_set && letter != '-';
      if (letter == 'i') flags.folds_case = is_set;
      if (letter == 'm') flags.has_lines = is_set;
      if (letter == 's') flags.dot_takes_line_end = is_set;
    }
    return true;
  }

  std::optional<std::pair<std::int64_t, std::int64_t>> repetition() {
    if (in_.take("*")) return {{0, kUnbounded}};
    if (in_.take("+")) return {{1, kUnbounded}};
    if (in_.take("?")) return {{0, 1}};
    text::TextScanner ahead = in_;
    // With any other number, RE2 takes the braces as text.
    const auto number = [&] {
      const std::string_view digits = ahead.digits();
      return digits.size() > 9 || (digits.size() > 1 && digits[0] == '0') ? std::nullopt : text::parse_int(digits);
    };
    const auto min_count = ahead.take("{") ? number() : std::nullopt;
    if (!min_count) return std::nullopt;
    auto max_count = min_count;
    if (ahead.take(",")) max_count = ahead.rest().starts_with('}') ? kUnbounded : number();
    if (!max_count || !ahead.take("}")) return std::nullopt;
    in_ = ahead;
    return {{*min_count, *max_count}};
  }

  RegexNode atom(const RegexFlags& flags) {
    if (in_.take("^")) return assertion(flags.has_lines ? "(?<![^~n])" : "^");
    if (in_.take("$")) return assertion(flags.has_lines ? "(?![^~n])" : kAtEnd);
    if (in_.take("\\A")) return assertion("^");
    if (in_.take("\\z")) return assertion(kAtEnd);
    if (in_.take("\\b")) return assertion("(?:(?<=~w)(?!~w)|(?<!~w)(?=~w))");
    const std::string_view rest = in_.rest();
    if (rest.starts_with("\\B") || rest.starts_with("\\C"))
      throw UnsupportedOnSpark(fmt::format("`{}` in a pattern can match inside a character", rest.substr(0, 2)));
    if (rest[0] == '.') return class_from_re2(take(1), flags);
    if (rest[0] == '[') return class_from_re2(take(class_length(rest)), flags);
    return rest[0] == '\\' ? class_from_re2(take(escape_length(rest)), flags) : literal_character(flags);
  }

  RegexNode literal_character(const RegexFlags& flags) {
    const std::string_view bytes = take(base::first_characters(in_.rest(), 1).size());
    char32_t character = static_cast<unsigned char>(bytes[0]) & (bytes.size() == 1 ? 0x7fU : 0x7fU >> bytes.size());
    for (const char next : bytes.substr(1)) character = (character << 6U) | (static_cast<unsigned char>(next) & 0x3fU);
    if (flags.folds_case) return class_from_re2(fmt::format("\\x{{{:x}}}", std::uint32_t{character}), flags);
    return {.kind = RegexNodeKind::Character, .characters = {{character, character}}};
  }

  static RegexNode class_from_re2(std::string_view source, const RegexFlags& flags) {
    return {.kind = RegexNodeKind::Character,
            .characters = matched_by(
                fmt::format("(?{}{}:{})", flags.folds_case ? "i" : "", flags.dot_takes_line_end ? "s" : "", source))};
  }

  static std::size_t escape_length(std::string_view rest) {
    const char letter = rest.at(1);
    if (base::is_any_of(letter, 'x', 'p', 'P') && rest.at(2) == '{') return rest.find('}') + 1;
    if (base::is_digit(letter)) return std::min({rest.find_first_not_of("01234567", 1), rest.size(), std::size_t{4}});
    if (letter == 'x') return 4;
    return base::is_any_of(letter, 'p', 'P') ? 3 : 2;
  }

  static std::size_t class_length(std::string_view rest) {
    const std::size_t first = rest.starts_with("[^") ? 2 : 1;
    std::size_t at = first;
    while (at == first || rest.at(at) != ']') {
      const std::size_t name_end = rest.substr(at).starts_with("[:") ? rest.find(":]", at + 2) : std::string_view::npos;
      if (name_end == std::string_view::npos) {
        at += rest[at] == '\\' ? 2 : 1;
        continue;
      }
      if (rest[at - 1] == '-' && at - 1 != first && rest[at - 2] != '\\')
        throw UnsupportedOnSpark("`-[:` in a pattern has two readings; put the `-` last");
      at = name_end + 2;
    }
    return at + 1;
  }

  text::TextScanner in_;
};

bool may_be_empty(const RegexNode& node) {
  if (node.kind == RegexNodeKind::Choice) return std::ranges::any_of(node.parts, may_be_empty);
  if (node.kind == RegexNodeKind::Repeat && node.min_count == 0) return true;
  return node.kind != RegexNodeKind::Character && std::ranges::all_of(node.parts, may_be_empty);
}

// The FIRST set: the characters that can begin a match of the node and of what follows it. It may hold too many.
CodePointRanges first_set(const RegexNode& node, const CodePointRanges& after) {
  CodePointRanges first =
      node.kind == RegexNodeKind::Sequence || (node.kind == RegexNodeKind::Repeat && node.min_count == 0)
          ? after
          : node.characters;
  if (node.kind == RegexNodeKind::Assertion) return {{node.assertion == kAtEnd ? kEndOfText : 0, kEndOfText}};
  for (const RegexNode& part : node.parts | std::views::reverse)
    first = node.kind == RegexNodeKind::Sequence ? first_set(part, first) : union_of(first, first_set(part, after));
  return first;
}

// The FOLLOW set of each of the node's parts.
std::vector<CodePointRanges> follow_sets(const RegexNode& node, const CodePointRanges& after) {
  std::vector<CodePointRanges> all(node.parts.size(), after);
  if (node.kind == RegexNodeKind::Repeat && node.max_count > 1)
    all[0] = union_of(after, first_set(node.parts[0], after));
  for (std::size_t i = all.size(); node.kind == RegexNodeKind::Sequence && i > 1; --i)
    all[i - 2] = first_set(node.parts[i - 1], all[i - 1]);
  return all;
}

// Whether the next character decides each choice in the node, so that backtracking could never help.
bool is_deterministic(const RegexNode& node, const CodePointRanges& after) {
  const bool may_stop = node.kind == RegexNodeKind::Repeat && node.min_count != node.max_count;
  CodePointRanges taken = may_stop ? after : CodePointRanges();
  const std::vector<CodePointRanges> next = follow_sets(node, after);
  for (std::size_t i = 0; i < node.parts.size(); ++i) {
    const RegexNode& part = node.parts[i];
    if (!is_deterministic(part, next[i])) return false;
    if (node.kind == RegexNodeKind::Sequence) continue;
    const CodePointRanges first = first_set(part, next[i]);
    if (overlap(taken, first) || (may_be_empty(part) && (may_stop || i + 1 < node.parts.size()))) return false;
    taken = union_of(taken, first);
  }
  return true;
}

std::string java_count(const RegexNode& repeat) {
  if (repeat.max_count != kUnbounded) return fmt::format("{{{},{}}}", repeat.min_count, repeat.max_count);
  return repeat.min_count > 1 ? fmt::format("{{{},}}", repeat.min_count) : (repeat.min_count == 0 ? "*" : "+");
}

// `iterations` is how often the groups around it may repeat.
std::string to_java(const RegexNode& node, const CodePointRanges& after, std::int64_t iterations) {
  if (node.kind == RegexNodeKind::Character) return java_class(node.characters);
  if (node.kind == RegexNodeKind::Assertion) return std::string(node.assertion);
  const std::vector<CodePointRanges> next = follow_sets(node, after);
  if (node.kind != RegexNodeKind::Repeat) {
    StringList parts;
    for (std::size_t i = 0; i < next.size(); ++i) parts.push_back(to_java(node.parts[i], next[i], iterations));
    return node.kind == RegexNodeKind::Choice && parts.size() > 1 ? fmt::format("(?:{})", fmt::join(parts, "|"))
                                                                  : fmt::format("{}", fmt::join(parts, ""));
  }
  const RegexNode& body = node.parts[0];
  if (body.kind == RegexNodeKind::Character) return java_class(body.characters) + java_count(node);
  if (node.max_count > 1 && may_be_empty(body))
    throw UnsupportedOnSpark("its pattern repeats a group that can match no text");
  if (iterations * node.max_count <= kMostIterations)
    return fmt::format("(?:{}){}", to_java(body, next[0], iterations * node.max_count), java_count(node));
  if (!is_deterministic(node, after)) {
    throw UnsupportedOnSpark(fmt::format(
        "Java could run out of stack on a repeated group in its pattern; limit it, as in `{{1,{}}}`", kMostIterations));
  }
  // Java runs a possessive repeat as a plain loop.
  return fmt::format("(?:{}){}+", to_java(body, next[0], 1), java_count(node));
}

std::string regexp_like_sql(const std::string& sql, const RegexNode& root) {
  const std::string pattern = to_java(root, {}, 1);
  if (!base::contains(pattern, kBackslash)) return fmt::format("regexp_like({}, '{}')", sql, pattern);
  return fmt::format("regexp_like({}, replace('{}', '{}', chr(92)))", sql, pattern, kBackslash);
}

}  // namespace

std::string regex_search_sql(const std::string& sql, std::string_view pattern) {
  return regexp_like_sql(sql, Re2Parser(pattern).group({}, 0));
}

std::string regex_match_sql(const std::string& sql, std::string_view pattern) {
  return regexp_like_sql(sql, {.parts = {assertion("^"), Re2Parser(pattern).group({}, 0), assertion(kAtEnd)}});
}

}  // namespace stipule::spark
