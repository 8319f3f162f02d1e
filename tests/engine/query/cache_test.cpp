// The result cache: what shares an entry, and what must not.
#include <thread>

#include <fmt/format.h>

#include "support/support.hpp"

namespace stipule::test {
namespace {

class Cache : public testing::Test {
 protected:
  Cache() {
    enrol("row.n");
    write("n,shop,pay\n1,a,5\n2,b,6\n3,a,7\n");
  }

  void enrol(const std::string& mask) {
    operator_engine.register_contract(operator_engine.compile({fmt::format(R"yaml(
contract: t
version: 1
binding: {{parquet: data/}}
expose: [{{name: n, type: int64}}, {{name: pay, type: int64}}]
rules:
  - {{id: work, op: decide, expr: "ctx.purpose == 'testing'"}}
  - {{id: own, op: admit, expr: "row.shop == ctx.tenant"}}
  - {{id: mask, op: transform, column: n, expr: "ctx.tier == 'low' ? 0 : {}"}}
  - {{id: noisy, op: shape, operator: noise, column: pay, unless: "ctx.tier == 'high'",
     params: {{sensitivity: 1000000000, epsilon: 6, budget: b}}}}
)yaml",
                                                                           mask)},
                                                              {{"n", "int64"}, {"shop", "utf8"}, {"pay", "int64"}}));
  }

  void write(const std::string& csv) {
    operator_engine.write("t", Input::from_file(write_text(scratch / "rows.csv", csv)));
  }

  // Marked with a star if it came from the cache.
  std::string answer(const std::string& sql, const Caller& caller = caller_of("a")) {
    const Query query = engine.query(sql, caller, {.envelope = true});
    const std::string rows = json_rows(query.rows()).at(0);
    envelope = query.envelope();
    return rows + (envelope.cached ? "*" : "");
  }

  void limit(const CacheOptions& options) { engine = Engine(root, {.cache = options}); }

  const std::string kTotal = "SELECT sum(n) AS s FROM t";
  Scratch scratch;
  Path root = scratch / "workspace";
  // Changes come through another engine, as they would from another process.
  Engine operator_engine{root};
  Engine engine{root, {.cache = CacheOptions()}};
  Envelope envelope;
};

TEST_F(Cache, IsOffUnlessItIsAskedFor) {
  engine = Engine(root);
  EXPECT_EQ(answer(kTotal), answer(kTotal));
}

TEST_F(Cache, CallersWhomTheContractTreatsAlikeShareAnEntryAndNoOthersDo) {
  EXPECT_EQ(answer(kTotal), R"({"s":4})");
  Caller other = caller_of("a");
  other.id = "bo";
  EXPECT_EQ(answer(kTotal, other), R"({"s":4}*)");
  EXPECT_EQ(answer(kTotal, caller_of("b")), R"({"s":2})");
  other.tier = "low";
  EXPECT_EQ(answer(kTotal, other), R"({"s":0})");
  other.purpose = "ads";
  EXPECT_TRUE(fails_with(ErrorKind::Denied, "work", [&] { answer(kTotal, other); }));
}

TEST_F(Cache, NoEntryOutlivesItsContractOrItsData) {
  answer(kTotal);
  enrol("row.n * 10");
  EXPECT_EQ(answer(kTotal), R"({"s":40})");
  operator_engine.delete_rows("t", "row.n == 3");
  EXPECT_EQ(answer(kTotal), R"({"s":10})");
  const Path file = root / "data" / files_under(root / "data", ".parquet").at(0);
  const std::string earlier = read_text(file);
  write("n,shop,pay\n9,a,5\n");
  EXPECT_EQ(answer(kTotal), R"({"s":90})");
  write_text(root / "data" / files_under(root / "data", ".parquet").at(0), earlier);
  EXPECT_EQ(answer(kTotal), R"({"s":10})");
  operator_engine.unregister("t");
  EXPECT_TRUE(fails_with(ErrorKind::UnknownContract, "`t`", [&] { answer(kTotal); }));
}

TEST_F(Cache, AHitRepeatsItsNoiseAndIsFreeButIsAuditedAndSignedAfresh) {
  const std::string sql = "SELECT sum(pay) AS s FROM t";
  Caller exempt = caller_of("a");
  exempt.tier = "high";
  EXPECT_EQ(answer(sql, exempt), R"({"s":12})");
  const std::string noised = answer(sql);
  EXPECT_FALSE(envelope.cached);
  const Envelope first = envelope;
  EXPECT_EQ(answer(sql), noised + "*");
  EXPECT_TRUE(envelope.charges.empty() && envelope.budgets.empty());
  EXPECT_EQ(envelope.scan.rows_scanned, 0);
  EXPECT_EQ(envelope.result_sha256, first.result_sha256);
  EXPECT_EQ(envelope.noise.at(0).half_width, first.noise.at(0).half_width);
  EXPECT_NE(envelope.audit_id, first.audit_id);
  const Query signed_hit = engine.query(sql, caller_of("a"), {.signer = [](const std::string& line) { return line; }});
  EXPECT_TRUE(signed_hit.envelope().signature.find(R"("cached":true)") != std::string::npos);
  EXPECT_EQ(json_rows(signed_hit.rows()), Lines{noised});
  EXPECT_EQ(audited(root, "query"), Lines(4, "answered"));
  EXPECT_TRUE(fails_with(ErrorKind::BudgetExhausted, "`b`", [&] { engine.check(sql + " ", caller_of("a")); }));
}

TEST_F(Cache, SlowWhatWouldDifferNextTimeIsNotKept) {
  for (const std::string sql :
       {"SELECT random() < 2", "SELECT current_date > '2000-01-01'", "SELECT current_timestamp IS NULL",
        "SELECT list_transform([1], lambda v: uuid() IS NULL)", "SELECT count(*) FROM t USING SAMPLE 1"}) {
    answer(sql);
    EXPECT_FALSE(answer(sql).ends_with('*')) << sql;
  }
  const std::string endless = "FROM range(9000000)";
  std::ignore = engine.query(endless, caller_of("a"));
  EXPECT_FALSE(
      engine.query(endless, caller_of("a"), {.signer = [](const std::string&) { return "x"; }}).envelope().cached);
}

TEST_F(Cache, TheLeastRecentlyUsedGoesFirstAndNoneOutstaysItsLimits) {
  limit({.entries = 2});
  std::string hits;
  for (const int number : {1, 2, 1, 3, 1, 2})
    hits += answer(fmt::format("SELECT {}", number)).ends_with('*') ? "+" : "-";
  EXPECT_EQ(hits, "--+-+-");

  limit({.bytes = 200'000});
  hits.clear();
  for (const int rows : {9, 100'000, 100'000, 9})
    hits += answer(fmt::format("FROM range({})", rows)).ends_with('*') ? "+" : "-";
  EXPECT_EQ(hits, "---+");

  limit({.lifetime = std::chrono::milliseconds(1)});
  answer(kTotal);
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  EXPECT_EQ(answer(kTotal), R"({"s":4})");
}

}  // namespace
}  // namespace stipule::test
