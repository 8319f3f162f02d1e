// Queries through the public API.
#include <atomic>
#include <sstream>

#include <fmt/format.h>

#include "base/hash.hpp"
#include "support/ledger.hpp"

namespace stipule::test {
namespace {

// Neither would end in a day. The first gives no row until it does; the second streams.
const char* const kEndlessSum =
    "WITH c AS NOT MATERIALIZED (SELECT one.id * two.id * three.id * four.id AS k FROM ledger one, ledger two, ledger "
    "three, ledger four) SELECT sum(hash(one.k, two.k, three.k, four.k) % 2) FROM c one, c two, c three, c four";
const char* const kEndlessRows = "FROM range(1000000000000000)";

class QueryApi : public testing::Test {
 protected:
  QueryApi() {
    register_ledger(engine);
    engine.write("ledger", ledger_rows(scratch.path(), -2, 10), {.on_violation = OnWriteViolation::Warn});
  }

  Scratch scratch;
  Path root = scratch / "workspace";
  Engine engine{root};
  Caller caller = caller_of("a");
};

TEST_F(QueryApi, NoResultTakesThePlaceOfATablesFile) {
  const Path stored = root / "data" / files_under(root / "data", ".parquet").at(0);
  EXPECT_TRUE(fails_with(ErrorKind::Invalid, "holds a table's files",
                         [&] { engine.view("ledger", caller).rows().save_keeping_old(Format::Json, stored); }));
  EXPECT_EQ(ids_in(engine), "0-9");
}

TEST_F(QueryApi, AnInvalidErrorSaysWhoseFaultItIs) {
  const auto code_of = [](const std::function<void()>& call) { return to_string(error_from(call).value().code()); };
  EXPECT_EQ(code_of([&] { engine.query("SELECT nope FROM ledger", caller); }), "InvalidRequest");
  const Path lacking = write_text(scratch / "lacking.csv", "id\n1\n");
  EXPECT_EQ(code_of([&] { engine.write("ledger", Input::from_file(lacking)); }), "InvalidInput");
  write_text(root / "data" / files_under(root / "data", ".parquet").at(0), "not Parquet");
  EXPECT_EQ(code_of([&] { engine.validate("ledger"); }), "InvalidState");
}

TEST_F(QueryApi, AViewIsAllThatTheCallerMaySee) {
  const Query view = engine.view("ledger", caller);
  EXPECT_EQ(view.rows().columns().size(), 3);
  EXPECT_EQ(view.contracts().at(0).excluded, (Counts{{"counted", 2}}));
  const Lines rows = json_rows(view.rows());
  EXPECT_EQ(rows.size(), 10);
  EXPECT_EQ(rows.at(0), fmt::format(R"({{"id":0,"shop":"s0","note":"{}"}})", base::sha256_hex("note 0")));
  EXPECT_TRUE(fails_with(ErrorKind::Invalid, "already been taken", [&] { json_rows(view.rows()); }));
  EXPECT_TRUE(
      fails_with(ErrorKind::UnknownContract, "no contract", [&] { engine.view(R"(ledger" WHERE "id)", caller); }));
  EXPECT_TRUE(fails_with(ErrorKind::Violated, "counted",
                         [&] { engine.view("ledger", caller, {.on_violation = OnReadViolation::Refuse}); }));
}

TEST_F(QueryApi, ACheckGivesTheColumnsAndRunsNothing) {
  const QueryPlan plan =
      engine.check("SELECT shop, sum(id) AS total FROM ledger WHERE error(shop) GROUP BY shop", caller);
  ASSERT_EQ(plan.columns.size(), 2);
  EXPECT_EQ(plan.columns[0].type, "utf8");
  EXPECT_EQ(plan.columns[1].name, "total");
  EXPECT_EQ(plan.columns[1].arrow_type, "Int64");
  EXPECT_EQ(plan.contracts.at(0).decisions, Lines{"at_work"});
  EXPECT_EQ(audited(root, "query"), Lines());
}

TEST_F(QueryApi, ACheckRefusesWhatAQueryWould) {
  EXPECT_TRUE(fails_with(ErrorKind::Refused, "DELETE", [&] { engine.check("DELETE FROM ledger", caller); }));
  EXPECT_TRUE(fails_with(ErrorKind::UnknownContract, "ledger", [&] { engine.check("FROM ledger", caller_of("b")); }));
  caller.purpose = "leisure";
  const std::optional<Error> denied = error_from([&] { engine.check("FROM ledger", caller); });
  ASSERT_TRUE(denied);
  EXPECT_EQ(denied->kind(), ErrorKind::Denied);
  EXPECT_EQ(denied->contract(), "ledger");
  EXPECT_EQ(denied->rule(), "at_work");
  EXPECT_EQ(audited(root, "query").size(), 3);
}

TEST_F(QueryApi, ThePlanShowsWhetherStoredMasksAreRead) {
  const auto computes_the_mask = [&](bool use_stored) {
    const std::string plan = engine.explain("SELECT note FROM ledger", caller, {.use_stored = use_stored});
    return plan.find("_d_") == std::string::npos;
  };
  EXPECT_FALSE(computes_the_mask(true));
  EXPECT_TRUE(computes_the_mask(false));
}

// DuckDB picks its naive window executors, which are quadratic, on a connection whose optimiser is off.
TEST_F(QueryApi, WindowsUseTheFastExecutors) {
  const std::string plan = engine.explain("SELECT row_number() OVER () FROM ledger", caller);
  ASSERT_NE(plan.find("STREAMING_WINDOW"), std::string::npos) << plan;
  const std::string sql = "SELECT max(s) AS total FROM (SELECT sum(k) OVER (ORDER BY k) AS s FROM range(2000000) r(k))";
  EXPECT_EQ(ask(engine, sql, caller, {.time_limit = std::chrono::minutes(1)}),
            Outcome{.rows = {R"({"total":1999999000000})"}});
}

TEST_F(QueryApi, TheEnvelopeComesAfterTheLastRowAndHashesThemAll) {
  const std::string sql = "SELECT id, k FROM ledger, range(10000) r(k) ORDER BY ALL";
  const Query query = engine.query(sql, caller, {.envelope = true});
  EXPECT_TRUE(fails_with(ErrorKind::Invalid, "after the last row", [&] { std::ignore = query.envelope(); }));
  EXPECT_EQ(audited(root, "query"), Lines{"started"});
  std::ostringstream json;
  EXPECT_EQ(query.rows().write(Format::Json, json), 100'000);

  const Envelope envelope = query.envelope();
  EXPECT_EQ(envelope.rows, 100'000);
  EXPECT_EQ(envelope.tenant, "a");
  EXPECT_EQ(envelope.query_sha256, base::sha256_hex(sql));
  EXPECT_EQ(envelope.result_sha256, base::sha256_hex(json.str()));
  EXPECT_EQ(envelope.scan.rows_released, 10);
  EXPECT_TRUE(envelope.contracts.at(0).flags_materialised);
  EXPECT_EQ(audited(root, "query"), (Lines{"started", "answered"}));
  EXPECT_NE(read_text(root / "_peql/audit.jsonl").find(envelope.audit_id), std::string::npos);

  const Query again = Engine(root, {.threads = 1}).query(sql, caller, {.envelope = true});
  again.rows().save(Format::Parquet, scratch / "out.parquet");
  EXPECT_EQ(again.envelope().result_sha256, envelope.result_sha256);
}

TEST_F(QueryApi, AnEnvelopeMustBeAskedFor) {
  const Query query = engine.view("ledger", caller);
  json_rows(query.rows());
  EXPECT_TRUE(fails_with(ErrorKind::Invalid, "asked for", [&] { std::ignore = query.envelope(); }));
}

TEST_F(QueryApi, ProgressIsReportedAndAStopEndsTheWork) {
  const std::stop_source stop;
  std::atomic<double> reported = -1;
  const auto stop_at_first_report = [&](double done) {
    reported = done;
    stop.request_stop();
  };
  const QueryOptions options{.time_limit = std::chrono::seconds(20),
                             .control = {stop.get_token(), stop_at_first_report}};
  EXPECT_TRUE(fails_with(ErrorKind::Cancelled, "cancelled", [&] { engine.query(kEndlessSum, caller, options); }));
  EXPECT_GE(reported, 0);
  EXPECT_LE(reported, 1);
  EXPECT_EQ(audited(root, "query"), Lines{"failed"});
  EXPECT_EQ(ids_in(engine), "0-9");
}

TEST_F(QueryApi, AStopEndsAStreamAndLeavesTheOutputFileAsItWas) {
  const std::stop_source stop;
  const Query query = engine.query(kEndlessRows, caller, {.control = {.stop = stop.get_token()}});
  stop.request_stop();
  const Path out = write_text(scratch / "out/rows.json", "old");
  EXPECT_TRUE(fails_with(ErrorKind::Cancelled, "cancelled", [&] { query.rows().save(Format::Json, out); }));
  EXPECT_EQ(read_text(out), "old");
  EXPECT_EQ(files_under(scratch / "out"), Lines{"rows.json"});
}

TEST_F(QueryApi, TheTimeLimitEndsAnyEndlessQuery) {
  for (const char* sql :
       {kEndlessSum, kEndlessRows, "WITH RECURSIVE c(k) AS (SELECT 1 UNION ALL FROM c) SELECT count(*) FROM c"}) {
    const auto run = [&] {
      json_rows(engine.query(sql, caller, {.time_limit = std::chrono::milliseconds(100)}).rows());
    };
    EXPECT_TRUE(fails_with(ErrorKind::Limit, "time limit", run)) << sql;
  }
  EXPECT_EQ(ids_in(engine), "0-9");
}

TEST_F(QueryApi, TheMemoryLimitFailsOneQueryAndNotTheEngine) {
  Engine small(root, {.memory_limit = std::int64_t{32} << 20, .threads = 1});
  const auto run = [&] { small.query("SELECT len(list(k)) FROM range(50000000) r(k)", caller); };
  EXPECT_TRUE(fails_with(ErrorKind::Limit, "memory", run));
  EXPECT_EQ(ids_in(small), "0-9");
}

TEST_F(QueryApi, RowsCannotBeSavedOverTheEnginesOwnFiles) {
  const Path data_file = root / "data" / files_under(root / "data", ".parquet").at(0);
  for (const Path& path : {data_file, root / "_peql/audit.jsonl"}) {
    const auto save = [&] { engine.view("ledger", caller).rows().save(Format::Parquet, path); };
    EXPECT_TRUE(
        fails_with(ErrorKind::Invalid, path == data_file ? "holds a table's files" : "only the engine writes to", save))
        << path;
  }
  EXPECT_EQ(ids_in(engine), "0-9");
  EXPECT_EQ(engine.verify_audit().fault, "");
}

TEST_F(QueryApi, SqlIsTakenUpToItsSizeLimitAndWhole) {
  std::string sql = "SELECT 1 AS one";
  sql.resize(std::size_t{1} << 20U, ' ');
  EXPECT_EQ(ask(engine, sql, caller), Outcome{.rows = {R"({"one":1})"}});
  EXPECT_TRUE(fails_with(ErrorKind::Invalid, "limit of 1 MiB", [&] { engine.query(sql + " ", caller); }));
  sql[sql.size() / 2] = '\0';
  EXPECT_TRUE(fails_with(ErrorKind::Invalid, "not UTF-8", [&] { engine.query(sql, caller); }));
  EXPECT_EQ(audited(root, "query"), (Lines{"answered", "failed", "failed"}));
}

TEST_F(QueryApi, SlowRowsOutliveTheirEngineQueryAndCaller) {
  const Rows rows =
      Engine(root).query("SELECT id * 100000 + k FROM ledger, range(100000) r(k) WHERE id < 3", caller_of("a")).rows();
  EXPECT_EQ(runs_of(rows), "0-299999");
}

TEST_F(QueryApi, AStreamThatIsDroppedOrCannotBeWrittenIsAuditedAsFailed) {
  engine.query(kEndlessRows, caller);
  std::ostringstream closed;
  closed.setstate(std::ios::badbit);
  EXPECT_TRUE(fails_with(ErrorKind::Io, "closed",
                         [&] { engine.query(kEndlessRows, caller).rows().write(Format::Json, closed); }));
  EXPECT_EQ(audited(root, "query"), (Lines{"started", "failed", "started", "failed"}));
}

TEST(EngineApi, NothingIsCreatedUntilSomethingIsStored) {
  const Scratch scratch;
  const Engine engine(scratch / "workspace");
  EXPECT_EQ(engine.compile(ledger_contract(), ledger_rows(scratch.path(), 0, 3)).info().name, "ledger");
  EXPECT_TRUE(engine.list().empty());
  EXPECT_FALSE(std::filesystem::exists(scratch / "workspace"));
}

}  // namespace
}  // namespace stipule::test
