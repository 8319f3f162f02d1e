// The guarantee of `private`, measured with a seed on neighbouring datasets.
//
// A dataset is many independent blocks, so that one query is many trials. Each block has a crowd in a few groups. Its
// neighbour has one heavy person more, with many large values in each of those groups, and in one of their own.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include <fmt/format.h>

#include "base/hash.hpp"
#include "base/json.hpp"
#include "privacy/discrete_laplace.hpp"
#include "support/plain_db.hpp"
#include "support/support.hpp"

namespace stipule::test {
namespace {

// A block's number is two digits in this base, each of which has a public list.
constexpr int kSide = 100;
constexpr int kBlocks = kSide * kSide;
constexpr int kSharedGroups = 4;
constexpr int kOwnGroup = 9;
constexpr double kBlockEpsilon = 1;
constexpr double kBlockDelta = 0.01;

// The mechanism under test. Each control gives it parameters that amount to taking one part out.
struct Mechanism {
  double epsilon = kBlockEpsilon;
  double delta = kBlockDelta;
  int max_groups = 2;
  int max_rows = 2;
  int max_value = 10;

  // Raises a bound until it cuts nothing, and epsilon with it, so that the noise stays as it was.
  [[nodiscard]] Mechanism without(int Mechanism::* bound, int factor) const {
    Mechanism loose = *this;
    loose.*bound *= factor;
    loose.epsilon *= factor;
    return loose;
  }
};

// What one block's groups showed.
using BlockResult = std::map<int, double>;
using BlockResults = std::vector<BlockResult>;

double chance_of(const BlockResults& trials, const std::function<bool(const BlockResult&)>& event) {
  return static_cast<double>(std::ranges::count_if(trials, event)) / static_cast<double>(trials.size());
}

class Neighbours : public testing::Test {
 protected:
  void SetUp() override {
    privacy::set_noise_key_source(
        [drawn = 0]() mutable { return base::sha256_hex(std::to_string(drawn++)).substr(0, 32); });
    engine.set_budget("b", {.limit = 1e9, .delta_limit = 1e9});
    const std::string crowd = fmt::format(
        "SELECT b AS block, g, (b * 100 + g * 10 + i) AS person, 10 AS pay FROM range({}) r(b), range({}) s(g), "
        "range(3) t(i)",
        kBlocks, kSharedGroups);
    const std::string heavy = fmt::format(
        "SELECT b, g, b * 100 + 99, 40 FROM range({}) r(b), (FROM range({}) UNION ALL SELECT {}) s(g), range(6)",
        kBlocks, kSharedGroups, kOwnGroup);
    plain.write_parquet(crowd, scratch / "without.parquet");
    plain.write_parquet(crowd + " UNION ALL " + heavy, scratch / "with.parquet");
  }
  void TearDown() override { privacy::set_noise_key_source(nullptr); }

  // The crowd's groups are public, so that every trial shows them. Only the person's own needs the threshold.
  BlockResults run(const std::string& dataset, const Mechanism& mechanism, const std::string& aggregate,
                   bool is_thresholded) {
    const std::string name = fmt::format("t{}", tables++);
    const Input rows = Input::from_file(scratch / (dataset + ".parquet"));
    std::vector<int> digits(kSide);
    std::iota(digits.begin(), digits.end(), 0);
    engine.register_contract(
        engine.compile({fmt::format(R"yaml(
contract: {0}
version: 1
binding: {{parquet: {0}/}}
expose:
  - {{name: high, type: int64, expr: "row.block / {7}"}}
  - {{name: low, type: int64, expr: "row.block % {7}"}}
  - {{name: g, type: int64}}
  - {{name: person, type: int64}}
  - {{name: pay, type: int64}}
rules:
  - id: p
    op: shape
    operator: private
    params: {{entity: person, budget: b, epsilon: {1}, delta: {2}, max_groups: {3}, max_rows: {4}, bounds: {{pay: [0, {5}]}},
             public_groups: {{high: {6}, low: {6}, g: [0, 1, 2, 3]}}}}
)yaml",
                                    name, mechanism.epsilon, is_thresholded ? mechanism.delta : 0, mechanism.max_groups,
                                    mechanism.max_rows, mechanism.max_value, base::Json(digits).dump(), kSide)},
                       rows));
    engine.write(name, rows);
    BlockResults trials(kBlocks);
    const std::string sql = fmt::format("SELECT high, low, g, {} AS v FROM {} GROUP BY ALL", aggregate, name);
    for (const std::string& line : json_rows(engine.query(sql, caller_of("a")).rows())) {
      const base::Json row = base::Json::parse(line);
      trials.at((row["high"].get<std::size_t>() * kSide) + row["low"].get<std::size_t>())[row["g"]] = row["v"];
    }
    return trials;
  }

  // The greatest epsilon that some event shows, after delta and sampling error are allowed for.
  double loss_of(const Mechanism& mechanism, const std::string& aggregate, bool is_thresholded = false) {
    const BlockResults with = run("with", mechanism, aggregate, is_thresholded);
    const BlockResults without = run("without", mechanism, aggregate, is_thresholded);
    double worst = 0;
    const auto try_event = [&](const std::function<bool(const BlockResult&)>& event) {
      const auto [rarer, likelier] = std::minmax({chance_of(with, event), chance_of(without, event)});
      const auto error = [](double chance) { return 3 * std::sqrt((chance + (1.0 / kBlocks)) / kBlocks); };
      const double surplus = likelier - error(likelier) - (is_thresholded ? kBlockDelta : 0);
      if (surplus > 0) worst = std::max(worst, std::log(surplus / (rarer + error(rarer))));
    };
    try_event([](const BlockResult& trial) { return trial.contains(kOwnGroup); });
    // The person raises groups, so the telling events are that several of them are high, or low, at once.
    std::vector<double> levels;
    for (const BlockResult& trial : without) levels.push_back(trial.at(0));
    std::ranges::sort(levels);
    for (std::size_t tenth = 1; tenth < 10; ++tenth) {
      const double level = levels[tenth * levels.size() / 10];
      const auto above = [&](const BlockResult& trial) {
        return std::ranges::count_if(
            trial, [&](const auto& group) { return group.first != kOwnGroup && group.second > level; });
      };
      for (int groups = 1; groups <= kSharedGroups; ++groups) {
        try_event([&](const BlockResult& trial) { return above(trial) >= groups; });
        try_event([&](const BlockResult& trial) { return above(trial) < groups; });
      }
    }
    std::cout << aggregate << ": " << worst << '\n';
    return worst;
  }

  Scratch scratch;
  PlainDb plain;
  // One thread keeps the draws in one order.
  Engine engine{scratch / "workspace", {.threads = 1}};
  int tables = 0;
};

TEST_F(Neighbours, SlowNoAggregateLosesMoreThanEpsilon) {
  for (const std::string aggregate : {"sum(pay)", "count(*)", "count(DISTINCT person)"}) {
    const double loss = loss_of({}, aggregate);
    EXPECT_LE(loss, kBlockEpsilon) << aggregate;
    // The events are sharp enough to find most of what is lost.
    EXPECT_GT(loss, 0.5 * kBlockEpsilon) << aggregate;
  }
  for (const std::string aggregate : {"avg(pay)", "sum(pay) + 10 * count(*)"})
    EXPECT_LE(loss_of({}, aggregate), kBlockEpsilon) << aggregate;
  EXPECT_LE(loss_of({}, "count(DISTINCT person)", true), kBlockEpsilon);
  EXPECT_LE(loss_of({}, "sum(pay)", true), kBlockEpsilon);
}

TEST_F(Neighbours, SlowTheTestFailsWithoutAnyOneBound) {
  EXPECT_GT(loss_of(Mechanism().without(&Mechanism::max_groups, 3), "sum(pay)"), kBlockEpsilon);
  EXPECT_GT(loss_of(Mechanism().without(&Mechanism::max_rows, 3), "sum(pay)"), kBlockEpsilon);
  EXPECT_GT(loss_of(Mechanism().without(&Mechanism::max_value, 4), "sum(pay)"), kBlockEpsilon);
}

TEST_F(Neighbours, SlowTheTestFailsWithHalfTheNoise) {
  for (const std::string aggregate : {"sum(pay)", "count(*)"})
    EXPECT_GT(loss_of({.epsilon = 2 * kBlockEpsilon}, aggregate), kBlockEpsilon) << aggregate;
}

// This delta gives the lowest threshold that there is: any noise above zero passes it.
TEST_F(Neighbours, SlowTheTestFailsWithoutTheThreshold) {
  EXPECT_GT(loss_of({.delta = 0.5}, "count(DISTINCT person)", true), kBlockEpsilon);
}

TEST_F(Neighbours, SlowAPersonAloneInTheirGroupsShowsAlmostAsOftenAsDeltaAllows) {
  const BlockResults trials =
      run("with", {.epsilon = 3, .delta = 0.05, .max_groups = 5}, "count(DISTINCT person)", true);
  const double per_group = 1 - std::pow(1 - 0.05, 1.0 / 5);
  const double shown = chance_of(trials, [](const BlockResult& trial) { return trial.contains(kOwnGroup); });
  EXPECT_LT(shown, 1.25 * per_group);
  // Whole thresholds come in steps of e^(3/5).
  EXPECT_GT(shown, 0.75 * per_group / std::exp(0.6));
}

}  // namespace
}  // namespace stipule::test
