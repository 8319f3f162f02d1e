#include "datapackage/validate/pattern_table.hpp"

#include <array>
#include <bitset>
#include <map>
#include <unordered_map>

#include "base/strings.hpp"
#include "text/numbers.hpp"
#include "text/parse_value.hpp"
#include "text/scanner.hpp"

namespace stipule::datapackage {
namespace {

constexpr std::size_t kAsciiBytes = 128;
constexpr std::size_t kEntriesInState = 256;
constexpr std::size_t kMaxStates = 256;
constexpr std::size_t kMaxPositions = 256;
constexpr std::size_t kValuesBeforeTable = 1000;

using Positions = std::bitset<kMaxPositions>;

// Glushkov's automaton, whose states are the positions in the pattern that match one character. Position 0 is the
// start. Only the pattern's structure is parsed here: RE2 says which bytes each position matches.
class PositionAutomaton {
 public:
  // Gives false for a pattern that it does not cover.
  bool parse(std::string_view source) {
    in_ = text::TextScanner(source);
    in_.take("^");
    whole_ = then({.last = 1, .may_be_empty = false}, alternatives());
    return !is_declined_ && in_.at_end();
  }

  [[nodiscard]] Positions following(const Positions& state) const {
    Positions next;
    for (std::size_t i = 0; i < count_; ++i) next |= state[i] ? follow_[i] : Positions();
    return next;
  }
  [[nodiscard]] const Positions& matching(std::size_t byte) const { return matching_[byte]; }
  [[nodiscard]] bool accepts(const Positions& state) const { return (state & whole_.last).any(); }

 private:
  struct Fragment {
    Positions first;
    Positions last;
    bool may_be_empty = true;
  };

  Fragment decline() {
    is_declined_ = true;
    in_ = text::TextScanner("");
    return {};
  }

  void link(const Positions& from, const Positions& to) {
    for (std::size_t i = 0; i < count_; ++i) follow_[i] |= from[i] ? to : Positions();
  }

  Fragment then(const Fragment& left, const Fragment& right) {
    link(left.last, right.first);
    return {left.may_be_empty ? left.first | right.first : left.first,
            right.may_be_empty ? left.last | right.last : right.last, left.may_be_empty && right.may_be_empty};
  }

  Fragment alternatives() {
    Fragment any{.may_be_empty = false};
    do {
      Fragment sequence;
      while (!in_.at_end() && !base::is_any_of(in_.rest()[0], '|', ')')) sequence = then(sequence, repetition());
      any = {any.first | sequence.first, any.last | sequence.last, any.may_be_empty || sequence.may_be_empty};
    } while (in_.take("|"));
    return any;
  }

  // Reads a quantifier, as the least and the most copies. No most means any number.
  std::pair<std::int64_t, std::optional<std::int64_t>> quantifier() {
    if (in_.take("*")) return {0, std::nullopt};
    if (in_.take("+")) return {1, std::nullopt};
    if (in_.take("?")) return {0, 1};
    const auto count = [&] {
      const std::string_view digits = in_.digits(4);
      // RE2 takes the braces for text if a count has a leading zero.
      if (text::looks_like_code(digits)) decline();
      return text::parse_int(digits);
    };
    in_.take("{");
    const auto least = count();
    const auto most = in_.take(",") ? count() : least;
    if (!least || !in_.take("}")) decline();
    return {least.value_or(0), most};
  }

  Fragment repetition() {
    const text::TextScanner start = in_;
    Fragment copy = atom();
    if (in_.at_end() || !base::is_any_of(in_.rest()[0], '*', '+', '?', '{')) return copy;
    const auto [least, most] = quantifier();
    // Laziness does not change whether the whole text matches.
    in_.take("?");
    const text::TextScanner end = in_;
    const std::int64_t copies = most.value_or(std::max<std::int64_t>(least, 1));
    Fragment all;
    for (std::int64_t i = 0; i < copies && !is_declined_; ++i) {
      if (i > 0) {
        in_ = start;
        copy = atom();
      }
      if (!most && i + 1 == copies) link(copy.last, copy.first);
      copy.may_be_empty = copy.may_be_empty || i >= least;
      all = then(all, copy);
    }
    if (!is_declined_) in_ = end;
    return all;
  }

  Fragment atom() {
    if (++atoms_ > 2 * kMaxPositions) return decline();
    if (in_.rest() == "$" && in_.take("$")) return {};
    if (in_.take("(")) {
      in_.take("?:");
      const Fragment inner = alternatives();
      return in_.take(")") ? inner : decline();
    }
    const std::string_view source = in_.rest().substr(0, character_size(in_.rest()));
    if (source.empty() || count_ == kMaxPositions) return decline();
    in_.take(source);
    const auto [known, is_new] = bytes_of_.try_emplace(source);
    if (is_new) known->second = bytes_matching(source);
    Positions own;
    own.set(count_++);
    for (std::size_t byte = 0; byte < kAsciiBytes; ++byte) matching_[byte] |= known->second[byte] ? own : Positions();
    return {own, own, false};
  }

  // The size of the literal, escape or class that starts `rest`, or 0 if it is anything else.
  static std::size_t character_size(std::string_view rest) {
    if (rest[0] == '[') {
      if (rest.starts_with("[]") || rest.starts_with("[^]")) return 0;
      std::size_t at = 1;
      while (at < rest.size() && !base::is_any_of(rest[at], '[', ']')) at += rest[at] == '\\' ? 2 : 1;
      return at < rest.size() && rest[at] == ']' ? at + 1 : 0;
    }
    if (rest.starts_with("\\p{") || rest.starts_with("\\P{")) return rest.find('}') + 1;
    if (rest[0] == '\\') {
      const bool is_punctuation = rest.size() > 1 && !base::is_letter(rest[1]) && !base::is_digit(rest[1]);
      return is_punctuation || (rest.size() > 1 && base::contains(std::string_view("dDwWsStnrf"), rest[1])) ? 2 : 0;
    }
    return base::is_any_of(rest[0], '*', '+', '?', '{', '^', '$') ? 0 : base::first_characters(rest, 1).size();
  }

  std::bitset<kAsciiBytes> bytes_matching(std::string_view source) {
    const cel::Regex character(source);
    if (!character.error().empty()) decline();
    std::bitset<kAsciiBytes> bytes;
    for (std::size_t byte = 0; byte < kAsciiBytes; ++byte)
      bytes[byte] = character.matches_whole(std::string(1, static_cast<char>(byte)));
    return bytes;
  }

  text::TextScanner in_{""};
  bool is_declined_ = false;
  std::size_t atoms_ = 0;
  std::size_t count_ = 1;
  Fragment whole_;
  std::array<Positions, kMaxPositions> follow_;
  std::array<Positions, kAsciiBytes> matching_;
  std::map<std::string_view, std::bitset<kAsciiBytes>> bytes_of_;
};

}  // namespace

std::optional<PatternTable> PatternTable::compile(std::string_view source) {
  PositionAutomaton automaton;
  if (!automaton.parse(source)) return std::nullopt;
  // The first state is the start. The second, which has no positions of its own, follows any byte that is not ASCII.
  std::vector<Positions> states = {Positions(1), Positions()};
  std::unordered_map<Positions, std::size_t> numbers;
  PatternTable table;
  for (std::size_t state = 0; state < states.size(); ++state) {
    table.next_.resize((state + 1) * kEntriesInState, kEntriesInState);
    table.answers_.push_back(state == 1                         ? Answer::NotAscii
                             : automaton.accepts(states[state]) ? Answer::Yes
                                                                : Answer::No);
    const Positions following = automaton.following(states[state]);
    for (std::size_t byte = 0; byte < kAsciiBytes && state != 1; ++byte) {
      const auto [next, is_new] = numbers.try_emplace(following & automaton.matching(byte), states.size());
      if (is_new) states.push_back(next->first);
      if (states.size() > kMaxStates) return std::nullopt;
      table.next_[(state * kEntriesInState) + byte] = static_cast<std::uint16_t>(next->second * kEntriesInState);
    }
  }
  return table;
}

void PatternTable::match(std::span<const std::string_view> texts, std::span<Answer> answers) const {
  // Each step waits for the one before, so several texts go in step for as long as they all last.
  constexpr std::size_t kLanes = 4;
  const std::uint16_t* const next = next_.data();
  const auto step = [&](std::size_t state, char byte) -> std::size_t {
    return (next + static_cast<unsigned char>(byte))[state];
  };
  const auto finish = [&](std::size_t row, std::size_t state, std::size_t from) {
    for (const char byte : texts[row].substr(from)) state = step(state, byte);
    answers[row] = answers_[state / kEntriesInState];
  };
  std::size_t row = 0;
  for (; row + kLanes <= texts.size(); row += kLanes) {
    const std::array<std::string_view, kLanes> lanes = {texts[row], texts[row + 1], texts[row + 2], texts[row + 3]};
    const std::size_t shortest = std::min({lanes[0].size(), lanes[1].size(), lanes[2].size(), lanes[3].size()});
    std::array<std::size_t, kLanes> states{};
    for (std::size_t at = 0; at < shortest; ++at) {
      states = {step(states[0], lanes[0][at]), step(states[1], lanes[1][at]), step(states[2], lanes[2][at]),
                step(states[3], lanes[3][at])};
    }
    for (std::size_t lane = 0; lane < kLanes; ++lane) finish(row + lane, states[lane], shortest);
  }
  for (; row < texts.size(); ++row) finish(row, 0, 0);
}

void ColumnMatcher::start(std::span<const std::string_view> texts) {
  texts_ = texts;
  const bool was_tried = values_seen_ >= kValuesBeforeTable;
  values_seen_ += texts.size();
  if (!was_tried && values_seen_ >= kValuesBeforeTable) table_ = PatternTable::compile(source_);
  if (!table_) return;
  answers_.resize(texts.size());
  table_->match(texts, answers_);
}

}  // namespace stipule::datapackage
