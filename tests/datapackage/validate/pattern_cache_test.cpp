#include "datapackage/validate/pattern_cache.hpp"

#include <string>

#include <gtest/gtest.h>

namespace stipule::test {
namespace {

// Every pair of bytes is tried, in order, so any two that were wrongly taken for one would meet.
TEST(ShapeMatcher, AnswersAsThePatternDoes) {
  for (const char* source : {"[a-z]+", "[c-m][^4-7]", "q.|.5", R"(\d\w)", "[[:xdigit:]][[:upper:]]", R"([\x63-\x6d]+)",
                             R"(\151.)", "(?i)k.", R"(\p{Lu}\b.)", R"([\t-h]+)", "[j-é]+", R"(\Qx\E.)"}) {
    const cel::Regex plain(source);
    ASSERT_EQ(plain.error(), "") << source;
    datapackage::CachingMatcher remembering(source);
    int matched = 0;
    for (int pair = 0; pair < 128 * 128; ++pair) {
      const std::string text = {static_cast<char>(pair / 128), static_cast<char>(pair % 128)};
      ASSERT_EQ(remembering.matches(text), plain.matches_whole(text)) << source << " on " << text;
      matched += plain.matches_whole(text) ? 1 : 0;
    }
    EXPECT_GT(matched, 0) << source;
  }
}

TEST(ShapeMatcher, ReadsAllOfALongValue) {
  datapackage::CachingMatcher letters("[a-z]*");
  for (std::size_t size = 0; size < 100; ++size) {
    EXPECT_TRUE(letters.matches(std::string(size, 'm')));
    EXPECT_FALSE(letters.matches(std::string(size, 'm') + '\0'));
  }
}

}  // namespace
}  // namespace stipule::test
