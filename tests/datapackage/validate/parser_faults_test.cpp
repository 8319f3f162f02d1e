// Faults in the parsers of cells and descriptors that the targets in tests/fuzz have shown.
#include <chrono>

#include <gtest/gtest.h>

#include "datapackage/validate/json_schema.hpp"
#include "text/numbers.hpp"
#include "text/times.hpp"

namespace stipule::test {
namespace {

using datapackage::JsonSchema;
using datapackage::parse_document;

TEST(ParserFaults, ATimeThatItsZoneCarriesPastMidnightIsWrittenAsItself) {
  constexpr auto kTime = text::TimeKind::Time;
  for (const auto* time : {"23:30:00Z", "00:30:00+01:00", "23:30:00.5-01:00", "00:00:00+23:59", "23:59:59-23:59"}) {
    const text::TemporalValue moment = text::parse_temporal(time, kTime, "default").value();
    EXPECT_EQ(text::parse_temporal(text::format_temporal(moment, kTime, "default"), kTime, "default"), moment) << time;
  }
}

TEST(ParserFaults, ALongExponentThatADoubleTakesIsAlsoExact) {
  EXPECT_EQ(text::BigDecimal::parse("1e0000000000000000002").value().text(), "100");
  EXPECT_EQ(text::BigDecimal::parse("-0e99999999999999999999").value().text(), "0");
}

TEST(ParserFaults, AJsonSchemaDoesNotWriteOutTheValueForEachBranchThatFails) {
  constexpr int kLevels = 12;
  std::string parts;
  for (int next = 1; next <= kLevels; ++next)
    parts += fmt::format(R"({{"anyOf": [{{"$ref": "#/parts/{0}"}}, {{"$ref": "#/parts/{0}"}}]}},)", next);
  const JsonSchema schema(parse_document(R"({"$ref": "#/parts/0", "parts": [)" + parts + R"({"type": "null"}]})", ""));
  const auto start = std::chrono::steady_clock::now();
  EXPECT_TRUE(schema.first_error(std::string(4'000'000, 'x')).ends_with("breaks `type`: \"null\""));
  EXPECT_LT(std::chrono::steady_clock::now() - start, std::chrono::seconds(10));
}

TEST(ParserFaults, AJsonSchemaNamesThePropertyWhoseNameBreaksIt) {
  const JsonSchema schema(parse_document(R"({"propertyNames": {"maxLength": 1}})", ""));
  EXPECT_EQ(schema.first_error(parse_document(R"({"a": 1, "bc": 2})", "")), "\"bc\" breaks `maxLength`: 1");
}

}  // namespace
}  // namespace stipule::test
