// The kernels that read a column, held to the plain readers of one cell.
#include <bit>
#include <random>

#include <gtest/gtest.h>

#include "datapackage/descriptor/field.hpp"

namespace stipule::test {
namespace {

using datapackage::FieldType;
using datapackage::SchemaField;

// Each sample with up to three bytes changed, added or removed.
std::vector<std::string> near_misses(const std::vector<std::string>& samples) {
  constexpr std::string_view kBytes = "00112233456789959-+.:TZzeE /@`afgAFG\x10\xb0\xc3";
  std::mt19937 random(22);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  std::vector<std::string> texts = samples;
  while (texts.size() < 20'000) {
    std::string text = samples[random() % samples.size()];
    for (auto edits = 1 + (random() % 3); edits > 0; --edits) {
      const std::size_t at = random() % (text.size() + 1);
      const auto edit = random() % 5;
      text.replace(at, edit == 0 ? 0 : 1, edit == 1 ? 0 : 1, kBytes[random() % kBytes.size()]);
    }
    texts.push_back(text);
  }
  return texts;
}

void expect_as_one_by_one(const SchemaField& field, const std::vector<std::string>& samples) {
  const std::vector<std::string> texts = near_misses(samples);
  // Each text runs straight into the next, so a kernel that reads on is caught.
  std::string bytes;
  for (const std::string& text : texts) bytes += text;
  bytes.append(text::ParsedColumn::kPadding, '1');
  text::ParsedColumn column{.is_padded = true};
  for (std::size_t row = 0, at = 0; row < texts.size(); at += texts[row++].size())
    column.texts.push_back(std::string_view(bytes).substr(at, texts[row].size()));
  column.states.assign(texts.size(), text::CellState::Valid);
  read_column(field, column);

  const auto parts = [](const text::ParsedValue& value) {
    return std::tuple(value.integer, std::bit_cast<std::uint64_t>(value.real), value.picos, value.has_zone,
                      value.is_rounded);
  };
  std::size_t valid = 0;
  for (std::size_t row = 0; row < texts.size(); ++row) {
    text::ParsedValue value;
    const bool is_read = read_cell(field, texts[row], text::CellKind::Text, value);
    ASSERT_EQ(column.states[row] == text::CellState::Valid, is_read) << texts[row];
    if (!is_read) continue;
    ASSERT_EQ(parts(column.values[row]), parts(value)) << texts[row];
    ++valid;
  }
  EXPECT_GT(valid, texts.size() / 20);
  EXPECT_LT(valid, texts.size() * 19 / 20);
}

TEST(ReadColumn, ReadsIntegersAsReadCellDoes) {
  expect_as_one_by_one({.type = FieldType::Integer},
                       {"0", "-7", "12345678", "-123456789", "9999999999999999", "9223372036854775807"});
}

TEST(ReadColumn, ReadsNumbersAsReadCellDoes) {
  expect_as_one_by_one({.type = FieldType::Number}, {"0", "-0.0", "0.1", "-48.321863", "99999999.999999", "12345678",
                                                     "0.30000001", "9007199.25474099", "1e5"});
}

TEST(ReadColumn, ReadsDatesAndTimesAsReadCellDoes) {
  expect_as_one_by_one({.type = FieldType::Date}, {"2024-02-29", "0001-01-01", "1900-12-31"});
  expect_as_one_by_one({.type = FieldType::Datetime},
                       {"2024-02-29T23:59:59", "2024-11-12T17:05:17.578Z", "0001-01-01T00:00:00+23:59",
                        "1969-12-31T20:00:00.000001-05:30", "2000-01-01T10:20:30.1234567Z", "2000-01-01T10:20:30+01"});
}

TEST(ReadColumn, ReadsUuidsAsReadCellDoes) {
  expect_as_one_by_one({.type = FieldType::String, .format = "uuid"},
                       {"809d4580-aaed-4156-5abc-38d58f77f840", "ABCDEF09-AAED-4156-5ABC-38D58F77F84F"});
}

}  // namespace
}  // namespace stipule::test
