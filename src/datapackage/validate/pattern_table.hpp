// A regular expression as a table of transitions on ASCII bytes. RE2 defines the result, and decides all else.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cel/regex.hpp"

namespace stipule::datapackage {

class PatternTable {
 public:
  enum class Answer : std::uint8_t { No, Yes, NotAscii };

  // `source` must be a pattern that RE2 takes. Gives nothing if it has flags or assertions, or needs too many states.
  static std::optional<PatternTable> compile(std::string_view source);

  // Says whether each whole text matches.
  void match(std::span<const std::string_view> texts, std::span<Answer> answers) const;

 private:
  std::vector<std::uint16_t> next_;  // 256 entries for each state. A state is the offset of its entries.
  std::vector<Answer> answers_;
};

// Matches a column's values against a pattern. Each thread needs its own.
class ColumnMatcher {
 public:
  explicit ColumnMatcher(std::string_view source) : source_(source), pattern_(source) {}

  // Runs the table over a batch of values, once enough have been seen to repay building it.
  void start(std::span<const std::string_view> texts);
  // Whether the whole of one of the batch's values matches.
  [[nodiscard]] bool matches(std::size_t row) const {
    if (!table_ || answers_[row] == PatternTable::Answer::NotAscii) return pattern_.matches_whole(texts_[row]);
    return answers_[row] == PatternTable::Answer::Yes;
  }

 private:
  std::string source_;
  cel::Regex pattern_;
  std::size_t values_seen_ = 0;
  std::optional<PatternTable> table_;
  std::span<const std::string_view> texts_;
  std::vector<PatternTable::Answer> answers_;
};

}  // namespace stipule::datapackage
