// The noise, measured with a seed: its distribution, its scale, and the bound that it puts on neighbouring datasets.
#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "base/hash.hpp"
#include "privacy/discrete_laplace.hpp"
#include "support/plain_db.hpp"
#include "support/support.hpp"

namespace stipule::test {
namespace {

constexpr int kGroups = 40'000;
constexpr double kSensitivity = 100;
constexpr double kEpsilon = 1;

using Sample = std::vector<double>;

double share_of(const Sample& sample, const std::function<bool(double)>& test) {
  return static_cast<double>(std::ranges::count_if(sample, test)) / static_cast<double>(sample.size());
}

double mean_distance(const Sample& sample, double truth) {
  double total = 0;
  for (const double value : sample) total += std::abs(value - truth);
  return total / static_cast<double>(sample.size());
}

// The largest log-ratio of the two chances of lying above, or below, a threshold. Rare events are too noisy to count.
double privacy_loss(const Sample& first, const Sample& second, double step) {
  double worst = 0;
  for (int i = -20; i <= 30; ++i) {
    for (const double side : {1, -1}) {
      const auto passes = [&](double value) { return side * value > side * (i + 0.5) * step; };
      const double one = share_of(first, passes);
      const double other = share_of(second, passes);
      if (std::max(one, other) > 0.2) worst = std::max(worst, std::abs(std::log(one / other)));
    }
  }
  return worst;
}

TEST(Sampler, EachIntegerComesUpAsOftenAsItShould) {
  constexpr int kDraws = 200'000;
  for (const double scale : {0.4, 1.0, 3.7}) {
    const privacy::DiscreteLaplace noise(scale);
    privacy::RandomBits bits("a seed", 0);
    std::map<int, int> counts;
    for (int i = 0; i < kDraws; ++i) ++counts[static_cast<int>(noise.draw(bits))];
    for (int value = -12; value <= 12; ++value) {
      const double expected = kDraws * std::tanh(0.5 / scale) * std::exp(-std::abs(value) / scale);
      EXPECT_NEAR(counts[value], expected, (4 * std::sqrt(expected)) + 1) << value << " at scale " << scale;
    }
  }
}

TEST(Sampler, AHugeScaleStillSetsTheLowBitsAndATinyOneGivesZero) {
  const privacy::DiscreteLaplace huge(1e25);
  privacy::RandomBits bits("a seed", 1);
  Sample values;
  Sample low_bits;
  for (int i = 0; i < 20'000; ++i) {
    const privacy::Int128 value = huge.draw(bits);
    values.push_back(static_cast<double>(value));
    low_bits.push_back(static_cast<double>(value & 1));
    ASSERT_TRUE(privacy::DiscreteLaplace(1e-40).draw(bits) == 0);
  }
  EXPECT_NEAR(mean_distance(values, 0) / 1e25, 1, 0.03);
  EXPECT_NEAR(mean_distance(low_bits, 0), 0.5, 0.02);
}

// Each group has one row, so one query is many trials on the same pair of datasets.
class Noise : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    privacy::set_noise_key_source(
        [drawn = 0]() mutable { return base::sha256_hex(std::to_string(drawn++)).substr(0, 32); });
    engine.set_budget("b", 1000);
  }
  void TearDown() override { privacy::set_noise_key_source(nullptr); }

  void store(const std::string& value, const std::string& at, double epsilon) {
    const std::string& type = GetParam();
    const std::string sql_type = type == "int64" ? "BIGINT" : type == "float64" ? "DOUBLE" : type;
    const Input rows = Input::from_file(plain.write_parquet(
        fmt::format("SELECT id, CAST({} AS {}) AS pay FROM range({}) r(id)", value, sql_type, kGroups),
        scratch / "rows.parquet"));
    engine.register_contract(engine.compile({fmt::format(R"yaml(
contract: t
version: 1
binding: {{parquet: data/}}
expose: [{{name: id, type: int64}}, {{name: pay, type: "{}"}}]
rules: [{{id: n, op: shape, operator: noise, column: pay, params: {{sensitivity: {}, epsilon: {}, budget: b, at: {}}}}}]
)yaml",
                                                         type, kSensitivity, epsilon, at)},
                                            rows));
    engine.write("t", rows);
  }

  Sample released(const std::string& sql) {
    const Query query = engine.query(sql, caller_of("a"), {.envelope = true});
    Sample values;
    for (const std::string& row : json_rows(query.rows())) values.push_back(std::stod(row.substr(row.find(':') + 1)));
    half_width = query.envelope().noise.at(0).half_width;
    return values;
  }

  // Whether the scale is that of kEpsilon, and whether the loss is within it, when the contract has this one.
  std::pair<bool, bool> keeps_promise(const std::string& at, double epsilon) {
    const bool at_row = at == "row";
    const std::string sql = at_row ? "SELECT pay::DOUBLE AS v FROM t" : "SELECT sum(pay) AS v FROM t GROUP BY id";
    // An aggregate clamps this to the sensitivity.
    store(at_row ? "100" : "9999", at, epsilon);
    const Sample with = released(sql);
    EXPECT_NEAR(share_of(with, [&](double value) { return std::abs(value - kSensitivity) <= half_width; }), 0.95,
                0.005);
    store(at_row ? "0" : "NULL", at, epsilon);
    return {std::abs(mean_distance(with, kSensitivity) / (kSensitivity / kEpsilon) - 1) < 0.02,
            privacy_loss(with, released(sql), kSensitivity / 10) < 1.06 * kEpsilon};
  }

  Scratch scratch;
  PlainDb plain;
  // One thread keeps the draws in one order.
  Engine engine{scratch / "workspace", {.threads = 1}};
  double half_width = 0;
};

INSTANTIATE_TEST_SUITE_P(Types, Noise, testing::Values("int64", "float64", "decimal(9,2)"));

TEST_P(Noise, SlowHasItsScaleAndBoundsTheLossAndHalfOfItDoesNeither) {
  for (const std::string at : {"aggregate", "row"}) {
    EXPECT_EQ(keeps_promise(at, kEpsilon), std::pair(true, true)) << at;
    EXPECT_EQ(keeps_promise(at, 2 * kEpsilon), std::pair(false, false)) << at;
  }
}

TEST_P(Noise, SlowSeveralReleasesTogetherLoseNoMoreThanOne) {
  for (const auto& [value, step] : std::map<std::string, double>{
           {"count(pay)", 1}, {"avg(pay)", 5}, {"sum(pay) + sum(pay) FILTER (true) + 100 * count(pay)", 50}}) {
    const std::string sql = fmt::format("SELECT {} AS v FROM t GROUP BY id", value);
    store("100", "aggregate", kEpsilon);
    const Sample with = released(sql);
    store("NULL", "aggregate", kEpsilon);
    const double loss = privacy_loss(with, released(sql), step);
    EXPECT_LT(loss, 1.06 * kEpsilon) << value;
    EXPECT_GT(loss, 0.2 * kEpsilon) << value;
  }
}

TEST_P(Noise, AnAverageLiesWithinItsInterval) {
  store("40", "aggregate", kEpsilon);
  const Sample means = released("SELECT avg(pay) AS v FROM t GROUP BY id % 200");
  EXPECT_GE(share_of(means, [&](double value) { return std::abs(value - 40) <= half_width; }), 0.95);
  EXPECT_LT(half_width, 10);
}

}  // namespace
}  // namespace stipule::test
