// Only whether there is a match matters, so greed and captures are dropped, and every class is written out.
#include "spark/java_regex.hpp"

#include <ranges>

#include "base/strings.hpp"
#include "spark/character_classes.hpp"
#include "spark/sql_literals.hpp"
#include "text/cells.hpp"
#include "text/cursor.hpp"

namespace stipule::spark {
namespace {

constexpr int kDeepestGroup = 100;
// Java takes stack for each turn of a group that it may have to undo.
constexpr std::int64_t kMostTurns = 100;
constexpr std::int64_t kEndless = 1'000'000;
constexpr char32_t kEndOfText = 0x110000;
constexpr std::string_view kAtEnd = "~z";

enum class Form : std::uint8_t { Character, Place, Sequence, Choice, Repeat };

struct Piece {
  Form form = Form::Sequence;
  Characters characters;
  std::string_view place;  // In Java's syntax.
  std::vector<Piece> parts;
  std::int64_t least = 0;
  std::int64_t most = 0;
};

Piece place(std::string_view java) { return {.form = Form::Place, .place = java}; }

struct Flags {
  bool folds_case = false;
  bool has_lines = false;
  bool dot_takes_line_end = false;
};

class Parser {
 public:
  explicit Parser(std::string_view source) : in_(source) {}

  // Up to the bracket that closes it.
  Piece group(Flags flags, int depth) {
    if (depth > kDeepestGroup) throw Beyond(fmt::format("its pattern nests more than {} groups", kDeepestGroup));
    Piece choice{.form = Form::Choice, .parts = {{}}};
    while (!in_.at_end() && !in_.take(")")) {
      std::vector<Piece>& run = choice.parts.back().parts;
      if (in_.take("|")) {
        choice.parts.emplace_back();
      } else if (in_.take("(")) {
        Flags inner = flags;
        opens_group(inner) ? void(run.push_back(group(inner, depth + 1))) : void(flags = inner);
      } else if (in_.take("\\Q")) {
        while (!in_.at_end() && !in_.take("\\E")) run.push_back(plain(flags));
      } else if (const auto count = repetition()) {
        in_.take("?");
        Piece repeat{.form = Form::Repeat, .least = count->first, .most = count->second};
        repeat.parts.push_back(std::move(run.back()));
        run.back() = std::move(repeat);
      } else {
        run.push_back(atom(flags));
      }
    }
    return simplified(std::move(choice));
  }

 private:
  static Piece simplified(Piece choice) {
    Piece either{.form = Form::Character};
    for (const Piece& run : choice.parts) {
      if (run.parts.size() != 1 || run.parts[0].form != Form::Character) return choice;
      either.characters = united(either.characters, run.parts[0].characters);
    }
    return either;
  }

  std::string_view take(std::size_t length) {
    const std::string_view taken = in_.rest().substr(0, length);
    in_.take(taken);
    return taken;
  }

  // False for `(?i)`, which only sets flags.
  bool opens_group(Flags& flags) {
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
    if (in_.take("*")) return {{0, kEndless}};
    if (in_.take("+")) return {{1, kEndless}};
    if (in_.take("?")) return {{0, 1}};
    text::Cursor ahead = in_;
    // With any other number, RE2 takes the braces as text.
    const auto number = [&] {
      const std::string_view digits = ahead.digits();
      return digits.size() > 9 || (digits.size() > 1 && digits[0] == '0') ? std::nullopt : text::parse_int(digits);
    };
    const auto least = ahead.take("{") ? number() : std::nullopt;
    if (!least) return std::nullopt;
    auto most = least;
    if (ahead.take(",")) most = ahead.rest().starts_with('}') ? kEndless : number();
    if (!most || !ahead.take("}")) return std::nullopt;
    in_ = ahead;
    return {{*least, *most}};
  }

  Piece atom(const Flags& flags) {
    if (in_.take("^")) return place(flags.has_lines ? "(?<![^~n])" : "^");
    if (in_.take("$")) return place(flags.has_lines ? "(?![^~n])" : kAtEnd);
    if (in_.take("\\A")) return place("^");
    if (in_.take("\\z")) return place(kAtEnd);
    if (in_.take("\\b")) return place("(?:(?<=~w)(?!~w)|(?<!~w)(?=~w))");
    const std::string_view rest = in_.rest();
    if (rest.starts_with("\\B") || rest.starts_with("\\C"))
      throw Beyond(fmt::format("`{}` in a pattern can match inside a character", rest.substr(0, 2)));
    if (rest[0] == '.') return asked(take(1), flags);
    if (rest[0] == '[') return asked(take(class_length(rest)), flags);
    return rest[0] == '\\' ? asked(take(escape_length(rest)), flags) : plain(flags);
  }

  Piece plain(const Flags& flags) {
    const std::string_view bytes = take(base::first_characters(in_.rest(), 1).size());
    char32_t character = static_cast<unsigned char>(bytes[0]) & (bytes.size() == 1 ? 0x7fU : 0x7fU >> bytes.size());
    for (const char next : bytes.substr(1)) character = (character << 6U) | (static_cast<unsigned char>(next) & 0x3fU);
    if (flags.folds_case) return asked(fmt::format("\\x{{{:x}}}", std::uint32_t{character}), flags);
    return {.form = Form::Character, .characters = {{character, character}}};
  }

  static Piece asked(std::string_view source, const Flags& flags) {
    return {.form = Form::Character,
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
        throw Beyond("`-[:` in a pattern has two readings; put the `-` last");
      at = name_end + 2;
    }
    return at + 1;
  }

  text::Cursor in_;
};

bool may_be_empty(const Piece& piece) {
  if (piece.form == Form::Choice) return std::ranges::any_of(piece.parts, may_be_empty);
  if (piece.form == Form::Repeat && piece.least == 0) return true;
  return piece.form != Form::Character && std::ranges::all_of(piece.parts, may_be_empty);
}

// What can come first in a match of the piece and of what follows it. It may hold too much.
Characters opening(const Piece& piece, const Characters& after) {
  Characters first =
      piece.form == Form::Sequence || (piece.form == Form::Repeat && piece.least == 0) ? after : piece.characters;
  if (piece.form == Form::Place) return {{piece.place == kAtEnd ? kEndOfText : 0, kEndOfText}};
  for (const Piece& part : piece.parts | std::views::reverse)
    first = piece.form == Form::Sequence ? opening(part, first) : united(first, opening(part, after));
  return first;
}

// What can follow each part.
std::vector<Characters> followers(const Piece& piece, const Characters& after) {
  std::vector<Characters> all(piece.parts.size(), after);
  if (piece.form == Form::Repeat && piece.most > 1) all[0] = united(after, opening(piece.parts[0], after));
  for (std::size_t i = all.size(); piece.form == Form::Sequence && i > 1; --i)
    all[i - 2] = opening(piece.parts[i - 1], all[i - 1]);
  return all;
}

// Whether the next character settles each choice in it, so that going back on one could never help.
bool is_settled(const Piece& piece, const Characters& after) {
  const bool may_stop = piece.form == Form::Repeat && piece.least != piece.most;
  Characters taken = may_stop ? after : Characters();
  const std::vector<Characters> next = followers(piece, after);
  for (std::size_t i = 0; i < piece.parts.size(); ++i) {
    const Piece& part = piece.parts[i];
    if (!is_settled(part, next[i])) return false;
    if (piece.form == Form::Sequence) continue;
    const Characters first = opening(part, next[i]);
    if (overlap(taken, first) || (may_be_empty(part) && (may_stop || i + 1 < piece.parts.size()))) return false;
    taken = united(taken, first);
  }
  return true;
}

std::string java_count(const Piece& repeat) {
  if (repeat.most != kEndless) return fmt::format("{{{},{}}}", repeat.least, repeat.most);
  return repeat.least > 1 ? fmt::format("{{{},}}", repeat.least) : (repeat.least == 0 ? "*" : "+");
}

// `turns` is how often the groups around it may repeat.
std::string java(const Piece& piece, const Characters& after, std::int64_t turns) {
  if (piece.form == Form::Character) return java_class(piece.characters);
  if (piece.form == Form::Place) return std::string(piece.place);
  const std::vector<Characters> next = followers(piece, after);
  if (piece.form != Form::Repeat) {
    Names parts;
    for (std::size_t i = 0; i < next.size(); ++i) parts.push_back(java(piece.parts[i], next[i], turns));
    return piece.form == Form::Choice && parts.size() > 1 ? fmt::format("(?:{})", fmt::join(parts, "|"))
                                                          : fmt::format("{}", fmt::join(parts, ""));
  }
  const Piece& body = piece.parts[0];
  if (body.form == Form::Character) return java_class(body.characters) + java_count(piece);
  if (piece.most > 1 && may_be_empty(body)) throw Beyond("its pattern repeats a group that can match no text");
  if (turns * piece.most <= kMostTurns)
    return fmt::format("(?:{}){}", java(body, next[0], turns * piece.most), java_count(piece));
  if (!is_settled(piece, after)) {
    throw Beyond(fmt::format(
        "Java could run out of stack on a repeated group in its pattern; limit it, as in `{{1,{}}}`", kMostTurns));
  }
  // Java runs a possessive repeat as a plain loop.
  return fmt::format("(?:{}){}+", java(body, next[0], 1), java_count(piece));
}

std::string search(const std::string& sql, const Piece& whole) {
  const std::string pattern = java(whole, {}, 1);
  if (!base::contains(pattern, kBackslash)) return fmt::format("regexp_like({}, '{}')", sql, pattern);
  return fmt::format("regexp_like({}, replace('{}', '{}', chr(92)))", sql, pattern, kBackslash);
}

}  // namespace

std::string finds(const std::string& sql, std::string_view pattern) {
  return search(sql, Parser(pattern).group({}, 0));
}

std::string matches_whole(const std::string& sql, std::string_view pattern) {
  return search(sql, {.parts = {place("^"), Parser(pattern).group({}, 0), place(kAtEnd)}});
}

}  // namespace stipule::spark
