#include "datapackage/validate/pattern_table.hpp"

#include <random>
#include <string>

#include <gtest/gtest.h>

namespace stipule::test {
namespace {

using datapackage::ColumnMatcher;
using datapackage::PatternTable;

// Gives how many of the texts match.
int expect_answers_of_re2(const std::string& source, const std::vector<std::string>& texts) {
  const cel::Regex plain(source);
  const std::vector<std::string_view> views(texts.begin(), texts.end());
  ColumnMatcher matcher(source);
  matcher.start(views);
  int matched = 0;
  for (std::size_t row = 0; row < texts.size(); ++row) {
    const bool matches = plain.matches_whole(texts[row]);
    matched += matches ? 1 : 0;
    if (matcher.matches(row) == matches) continue;
    ADD_FAILURE() << source << " on " << texts[row];
    break;
  }
  return matched;
}

TEST(PatternTable, AnswersAsRe2DoesOnEveryPairOfBytes) {
  std::vector<std::string> pairs = {"é", "jé", "éé", "٣a"};
  for (int pair = 0; pair < 128 * 128; ++pair)
    pairs.push_back({static_cast<char>(pair / 128), static_cast<char>(pair % 128)});
  for (const char* source : {"[a-z]+", "[c-m][^4-7]", "q.|.5", R"(\d\w)", R"([\x63-\x6d]+)", R"([\t-h]+)", "[j-é]+",
                             R"(\p{Lu}\S)", R"(^\.\$$)", R"([\]a]{2})", "é|ab"}) {
    EXPECT_TRUE(PatternTable::compile(source)) << source;
    EXPECT_GT(expect_answers_of_re2(source, pairs), 0) << source;
  }
  for (const char* source :
       {"[[:xdigit:]][[:upper:]]", R"(\151.)", "(?i)k.", R"(\p{Lu}\b.)", R"(\Qx\E.)", "[]a]+", ".{"}) {
    EXPECT_FALSE(PatternTable::compile(source)) << source;
    EXPECT_GT(expect_answers_of_re2(source, pairs), 0) << source;
  }
}

TEST(PatternTable, AnswersAsRe2DoesOnRandomPatterns) {
  std::vector<std::string> texts = {""};
  for (std::size_t i = 0; texts.size() < 1400; ++i) {
    for (const char* next : {"a", "b", "\n", "é"}) texts.push_back(texts[i] + next);
  }
  const std::vector<std::string> tokens = {"a", "a", "b",   "b",   ".",     "[ab]", "[^a]",  "é",    "\\s",  "(",
                                           "(", ")", ")",   "(?:", "|",     "*",    "+",     "?",    "*?",   "^",
                                           "$", "{", "{2}", "{0}", "{1,3}", "{2,}", "{0,2}", "{,2}", "{01}", "()"};
  std::mt19937 random(22);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  int compiled = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string source;
    for (auto left = 1 + (random() % 9); left > 0; --left) source += tokens[random() % tokens.size()];
    if (!cel::Regex(source).error().empty() || !PatternTable::compile(source)) continue;
    ++compiled;
    expect_answers_of_re2(source, texts);
  }
  EXPECT_GT(compiled, 200);
}

TEST(PatternTable, LeavesAPatternOfTooManyStatesToRe2) {
  EXPECT_TRUE(PatternTable::compile("[ab]*a[ab]{5}"));
  EXPECT_FALSE(PatternTable::compile("[ab]*a[ab]{12}"));
  EXPECT_FALSE(PatternTable::compile("a{300}"));
  EXPECT_FALSE(PatternTable::compile(std::string(900, '(') + std::string(900, ')')));
}

}  // namespace
}  // namespace stipule::test
