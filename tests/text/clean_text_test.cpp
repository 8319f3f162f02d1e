#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "base/strings.hpp"
#include "text/batch.hpp"

namespace stipule::test {
namespace {

// Every sequence of up to four bytes from the edges of UTF-8's ranges.
std::vector<std::string> edge_sequences() {
  constexpr std::string_view kEdges("\0a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5", 20);
  std::vector<std::string> sequences = {""};
  for (std::size_t i = 0; sequences[i].size() < 4; ++i) {
    for (const char byte : kEdges) sequences.push_back(sequences[i] + byte);
  }
  return sequences;
}

TEST(CleanText, AgreesWithThePlainCheckWithEveryInstructionSet) {
  const std::vector<std::string> sequences = edge_sequences();
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    std::size_t turn = 0;
    for (const std::string& sequence : sequences) {
      const bool is_clean = sequence.find('\0') == std::string::npos && base::is_utf8(sequence);
      // The sequence takes turns at the start, at the end, and at each place between.
      const std::size_t before = ++turn % 3 == 0 ? 0 : 128 + (turn % 67);
      const std::size_t after = turn % 3 == 1 ? 0 : 128 + (turn % 71);
      const std::string text =
          std::string(turn % 3 == 2 ? turn % 131 : before, 'x') + sequence + std::string(after, 'x');
      ASSERT_EQ(text::is_clean_text(text), is_clean) << testing::PrintToString(text) << hwy::TargetName(target);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace stipule::test
