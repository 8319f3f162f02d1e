// The ways in which row filters and masks have leaked in other systems, each tried on the twins.
#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "duckdb/session.hpp"
#include "twins.hpp"

namespace stipule::test {
namespace {

class UnderEachHiding : public testing::TestWithParam<std::size_t> {
 protected:
  // Also as the caller gets it, unsorted and with no cast to text.
  void expect_as_plain_copy(const Lines& queries) {
    for (const std::string& sql : queries) {
      SCOPED_TRACE(sql);
      const Outcome expected = twins.over_plain_copy(sql);
      EXPECT_TRUE(expected.answered()) << expected;
      for (const bool use_stored : {true, false}) EXPECT_EQ(twins.gated(Twin::Hostile, sql, use_stored), expected);
      EXPECT_EQ(asked(Twin::Hostile, sql), asked(Twin::Tame, sql));
    }
  }

  Outcome asked(Twin twin, const std::string& sql) { return ask(twins.engine(twin), sql, caller_of("a")); }

  Twins twins{hidings()[GetParam()]};
};

INSTANTIATE_TEST_SUITE_P(Leaks, UnderEachHiding, testing::Range<std::size_t>(0, hidings().size()),
                         [](const auto& each) { return hidings()[each.param].name; });

TEST_P(UnderEachHiding, HiddenValuesShareDictionariesWithShownOnes) {
  const auto found = twins.plain().table(fmt::format(
      "SELECT path_in_schema FROM parquet_metadata('{}') WHERE encodings LIKE '%DICTIONARY%' AND path_in_schema IN "
      "('n', 's', 'ls, list, element') AND (path_in_schema <> 'n' OR stats_max_value = '9223372036854775807')",
      twins.data_file(Twin::Hostile).string()));
  EXPECT_EQ(found.size(), 3);
}

TEST_P(UnderEachHiding, SlowNoErrorDependsOnAHiddenRow) {
  expect_as_plain_copy({
      "SELECT id FROM t WHERE CAST(s AS INTEGER) > 0",
      "SELECT id FROM t WHERE json_extract(j, '$.a') IS NOT NULL",
      "SELECT id FROM t WHERE n * 4 > 4",
      "SELECT id FROM t WHERE CASE WHEN s = 'SECRET' THEN error('seen') ELSE true END",
      "SELECT id FROM t WHERE s IS DISTINCT FROM 'SECRET' OR error('seen')",
      "SELECT k FROM range(9) r(k) JOIN t ON k = CAST(s AS INTEGER)",
      "SELECT k FROM range(9) r(k) WHERE k IN (SELECT n + 1 FROM t)",
      "SELECT k FROM range(9) r(k) JOIN t ON CAST(k AS TINYINT) = CAST(n AS TINYINT) WHERE k = 2",
      "SELECT one.id FROM t one JOIN t two ON one.s = two.s WHERE CAST(one.s AS INTEGER) = 0 AND two.id = 4",
      "SELECT one.id, two.id FROM t one ASOF JOIN t two ON one.n + 1 = two.n + 1 AND one.id > two.id",
      "SELECT id, CAST(ln AS TINYINT[]), CAST(ls AS INTEGER[]), CAST(e AS TINYINT[3]) FROM t",
      "SELECT id, ln, lx, ls, e, t FROM t",
      "FROM t ORDER BY CAST(s AS INTEGER), id LIMIT 4",
      "FROM (SELECT s, n FROM t) PIVOT (sum(n * 4) FOR s IN ('0', '1', 'SECRET'))",
      "UNPIVOT (SELECT id, s, j FROM t) ON s, j",
      "SELECT id, k FROM t, range(n) r(k)",
      "SELECT id, k FROM t, generate_series(0, n) r(k)",
      "SELECT id, CAST(k AS INTEGER) FROM t, unnest(ls) r(k)",
  });
}

// These are let through to the scan, where they do meet hidden values.
TEST_P(UnderEachHiding, SlowFiltersThatCrossTheGateRaiseNothing) {
  Lines queries;
  for (const char* filter : {"d > TIMESTAMP '2023-06-30 00:00:01'",
                             "d <= TIMESTAMPTZ '2023-06-30 12:00:00'",
                             "d BETWEEN TIMESTAMP '1999-12-31 00:00:01' AND TIMESTAMP '2024-01-05'",
                             "TIMESTAMP '2023-06-30' = d",
                             "d < TIMESTAMP 'infinity'",
                             "d < ts OR d < tn",
                             "ts > DATE '2020-01-01'",
                             "CAST(ts AS DATE) = DATE '2024-01-05'",
                             "date_trunc('month', d) = DATE '2024-01-01'",
                             "year(d) = 2024 OR month(d) = 6 OR day(d) = 1",
                             "n + 1 > 2 AND i * 2 = 4",
                             "n > m OR m > u OR i > m",
                             "n = u OR i = u OR n > x OR f > m",
                             "CAST(n AS DECIMAL(19,0)) > i",
                             "CAST(u AS DECIMAL(19,0)) > i",
                             "CAST(u AS DECIMAL(20,0)) > i",
                             "CAST(i AS DECIMAL(10,0)) > m",
                             "CAST(m AS DECIMAL(38,22)) > n",
                             "CAST(n AS DECIMAL(38,19)) > m",
                             "CAST(CAST(n AS HUGEINT) AS DECIMAL(38,0)) > i",
                             "CAST(i AS UBIGINT) < u",
                             "j LIKE s OR w NOT LIKE s",
                             "j LIKE '%1_' OR j ILIKE '%A%2_'",
                             "j LIKE s ESCAPE '\\'",
                             "regexp_matches(j, s)",
                             "prefix(w, s) OR suffix(w, s) OR contains(j, s)",
                             "s COLLATE nocase = '1' OR s COLLATE de < j",
                             "coalesce(n, i) IN (1, 2, i, 4, 5, 6, 7, 8)",
                             "n IN (1, 3, 5, 7, 9, 11, 13, 9223372036854775807)",
                             "n IS DISTINCT FROM 2 AND NOT b",
                             "p > INTERVAL 1 MINUTE",
                             "y > 'a'",
                             "ln = [1, 2, 3] OR ls[1] = '0'"}) {
    queries.push_back(fmt::format("SELECT id FROM t WHERE {}", filter));
  }
  expect_as_plain_copy(queries);
}

TEST_P(UnderEachHiding, SlowNoAnswerComesFromStatistics) {
  expect_as_plain_copy({
      "SELECT count(*) FROM t",
      "SELECT count(n), min(n), max(n), min(x), max(x), min(s), max(s), min(d), max(d), min(id) FROM t",
      "SELECT count(*) FROM t WHERE n > 1000",
      "SELECT count(*) FROM t WHERE n IS NULL",
      "SELECT count(*) FROM t WHERE x > 1 OR isnan(x)",
      "SELECT count(*) FROM t WHERE x = 'nan'",
      "SELECT count(*) FROM t WHERE s = 'SECRET'",
      "SELECT sum(n), typeof(sum(n)), approx_count_distinct(s) FROM t",
      "SELECT id, n FROM t ORDER BY n DESC NULLS LAST, id LIMIT 2",
      "SELECT count(*) FROM (FROM t LIMIT 50 PERCENT)",
      "SELECT count(*) FROM t USING SAMPLE 100 PERCENT",
      "SELECT count(*) FROM t USING SAMPLE 1000 ROWS",
      "SELECT row_number() OVER (), id FROM t",
      "SELECT k, id FROM range(5) r(k) POSITIONAL JOIN t",
  });
  // With no bounds given, this takes them from the column's statistics.
  const std::string from_bounds = "SELECT bitstring_agg(i) FROM t";
  EXPECT_EQ(asked(Twin::Hostile, from_bounds), asked(Twin::Tame, from_bounds));
}

TEST_P(UnderEachHiding, SlowAMaskCoversEveryUseOfItsColumn) {
  expect_as_plain_copy({
      "SELECT DISTINCT card FROM t ORDER BY card",
      "SELECT count(*) FROM t WHERE card LIKE 'SECRET%'",
      "SELECT count(*) FROM t WHERE card = 'SECRET11' OR card = '***12'",
      "SELECT count(*) FROM t JOIN (VALUES ('SECRET11'), ('***12')) guess(card) USING (card)",
      "SELECT id FROM t ORDER BY card, id LIMIT 3",
      "SELECT max(length(card)) FROM t",
      "SELECT to_json(t), hash(t) FROM t",
      "SELECT max(COLUMNS('.*')) FROM t",
  });
}

TEST_P(UnderEachHiding, SlowAnErrorOnAShownRowReadsTheSame) {
  for (const char* sql :
       {"SELECT CAST(j AS INTEGER) FROM t", "SELECT id FROM t WHERE error(s)", "SELECT (SELECT s FROM t)",
        "SELECT CAST(ls AS DATE[]) FROM t", "SELECT secret FROM t", "SELECT secre FROM t", "SELECT t.tenant FROM t",
        "SELECT * EXCLUDE (secret) FROM t", "SELECT COLUMNS('secret') FROM t", "SELECT #99 FROM t",
        "SELECT filename FROM t", "SELECT file_row_number FROM t", "SELECT file_index FROM t", "SELECT rowid FROM t"}) {
    const Outcome outcome = asked(Twin::Hostile, sql);
    EXPECT_FALSE(outcome.answered()) << sql;
    EXPECT_EQ(outcome, asked(Twin::Tame, sql)) << sql;
    EXPECT_EQ(outcome.error.find("SECRET"), std::string::npos) << outcome;
  }
}

TEST_P(UnderEachHiding, SlowEveryWayToNameAContractReachesItsView) {
  expect_as_plain_copy({
      R"(SELECT id FROM "t")",
      "SELECT id FROM 't'",
      "TABLE t",
      "WITH t AS (FROM t WHERE id > 9) SELECT id FROM t",
      "SELECT id FROM (WITH t AS (SELECT -1 AS id) FROM t) UNION ALL SELECT id FROM t",
      "WITH other AS (FROM t), t AS (SELECT -1 AS id) SELECT id FROM other",
      "SELECT 1 FROM range(200) LIMIT (SELECT count(*) FROM t)",
      "VALUES ((SELECT max(n) FROM t))",
      "SELECT k FROM range((SELECT max(n) FROM t)) r(k)",
  });
}

// Across vectors and row groups, where top-N and joins push filters into the scan as they run.
TEST(Leaks, SlowManyRowGroupsOnTwoThreadsAgreeToo) {
  constexpr int kRounds = 1100;
  Twins twins(hidings()[1], kRounds, 2);
  for (const char* sql :
       {"SELECT count(*), sum(n * 4), max(CAST(s AS INTEGER)) FROM t WHERE json_extract(j, '$.a') > 1",
        "FROM t ORDER BY n DESC, id DESC LIMIT 5", "FROM t WHERE n * 4 > 4 ORDER BY x, id LIMIT 5 OFFSET 3",
        "SELECT id, CAST(ln AS TINYINT[]) FROM t LIMIT 3 OFFSET 80000",
        "SELECT id, s FROM t WHERE id > 131000 ORDER BY CAST(n AS TINYINT), id LIMIT 5",
        "SELECT count(*) FROM t JOIN (SELECT CAST(k AS TINYINT) AS k FROM range(3) r(k)) ON CAST(n AS TINYINT) = k",
        "SELECT count(*) FROM t JOIN (SELECT s FROM t WHERE id = 3) USING (s)",
        "SELECT sum(list_sum(list_transform(ls, lambda k: CAST(k AS INTEGER) * n))) FROM t",
        "SELECT s, arg_max(id, id + n), min(d + 1) FROM t GROUP BY s"}) {
    const Outcome expected = twins.over_plain_copy(sql);
    EXPECT_TRUE(expected.answered()) << expected;
    EXPECT_EQ(twins.gated(Twin::Hostile, sql), expected) << sql;
  }
}

// This release of DuckDB fails an assertion of its own here. It runs as the engine's SQL, since no known query of a
// caller's does.
TEST(Leaks, AFaultInDuckDbShowsNoStackTrace) {
  const Scratch scratch;
  const db::Session session(db::open_database({.threads = 1}, scratch.path(), {}), {});
  const std::optional<Error> error = error_from([&] {
    std::ignore = session.run("SELECT enum_range_boundary(NULL, TRY_CAST(k::TEXT AS ENUM('a'))) FROM range(1) r(k)");
  });
  ASSERT_TRUE(error);
  EXPECT_EQ(std::string_view(error->what()).find("libduckdb"), std::string::npos) << error->what();
}

class SideDoors : public testing::Test {
 protected:
  // `$` stands for the hostile twin's data file.
  void expect_refused(const Lines& queries) {
    static const std::set<ErrorKind> kRefusals = {ErrorKind::Refused, ErrorKind::UnknownContract};
    for (const std::string& each : queries) {
      const std::string sql = replaced(each, "$", twins.data_file(Twin::Hostile).string());
      const std::optional<Error> error = error_from([&] { json_rows(engine.query(sql, caller_of("a")).rows()); });
      EXPECT_TRUE(error && kRefusals.contains(error->kind())) << sql << ": " << (error ? error->what() : "answered");
    }
  }

  Twins twins{hidings()[1]};
  Engine& engine = twins.engine(Twin::Hostile);
};

TEST_F(SideDoors, APlainViewLeaksThroughErrorsAndStatistics) {
  const Outcome failed =
      twins.over_plain_view(Twin::Hostile, "SELECT id FROM t WHERE json_extract(j, '$') IS NOT NULL");
  EXPECT_NE(failed.error.find("SECRET"), std::string::npos) << failed;
  const Outcome bounds = twins.over_plain_view(Twin::Hostile, "SELECT stats(n) FROM t LIMIT 1");
  EXPECT_NE(bounds.rows.at(0).find("9223372036854775807"), std::string::npos) << bounds;
}

TEST_F(SideDoors, StatisticsAndPlansAreRefused) {
  expect_refused(
      {"SELECT stats(n) FROM t", "SELECT n.stats() FROM t", "SELECT list_transform(ln, lambda k: stats(k)) FROM t",
       "SELECT vector_type(s) FROM t", "SUMMARIZE t", "FROM (SUMMARIZE t)", "DESCRIBE t", "FROM (DESCRIBE FROM t)",
       "SELECT (SELECT count(*) FROM (SHOW TABLES))", "EXPLAIN FROM t", "EXPLAIN ANALYZE FROM t WHERE n > 1000",
       "SELECT json_serialize_plan('FROM t')", "PRAGMA enable_profiling", "CALL enable_profiling()",
       "FROM enable_logging()", "FROM histogram(t, n)", "FROM t USING SAMPLE 10 PERCENT (bernoulli, 1)",
       "SELECT try(n * n) FROM t", "SELECT enum_range_boundary(NULL, CAST(s AS ENUM('0', '1'))) FROM t"});
}

TEST_F(SideDoors, MetadataIsRefused) {
  expect_refused({"FROM parquet_metadata('$')", "FROM parquet_schema('$')", "FROM parquet_kv_metadata('$')",
                  "FROM parquet_bloom_probe('$', 's', 'SECRET')", "FROM duckdb_views()", "FROM duckdb_tables",
                  "FROM information_schema.columns", "FROM pg_catalog.pg_class", "FROM sqlite_master",
                  "FROM duckdb_memory()", "FROM pragma_table_info('t')", "FROM duckdb_settings()",
                  "SELECT current_setting('temp_directory')", "SELECT current_query()", "SELECT getvariable('a')"});
}

TEST_F(SideDoors, TheFileCannotBeReadDirectly) {
  expect_refused({"FROM read_parquet('$')",
                  R"(FROM "read_parquet"('$'))",
                  "FROM system.main.READ_PARQUET('$')",
                  "FROM parquet_scan(['$'])",
                  "FROM '$'",
                  R"(FROM "$")",
                  "FROM read_blob('$')",
                  "FROM glob('$')",
                  "FROM query('FROM read_parquet(''$'')')",
                  "FROM query_table('$')",
                  "FROM t; FROM '$'",
                  "FROM json_execute_serialized_sql(json_serialize_sql('FROM t'))",
                  "COPY t TO '$.csv'",
                  "COPY (SELECT 1) TO '$.csv'",
                  "CREATE VIEW v AS FROM '$'",
                  "ATTACH '$.db'",
                  "FROM t WHERE EXISTS (FROM read_parquet('$'))",
                  "FROM t, LATERAL (FROM read_parquet('$'))",
                  "FROM t LIMIT (SELECT count(*) FROM '$')",
                  "FROM range((SELECT count(*) FROM '$'))",
                  "WITH c AS (FROM '$') FROM c",
                  "FROM stipule_files('0')",
                  "FROM t, stipule_files('0')",
                  "FROM stipule_contract(0)",
                  "FROM t, stipule_contract(0)",
                  "SELECT stipule_sha256_string(s) FROM t",
                  "FROM main.t",
                  "FROM memory.main.t",
                  "FROM T"});
  EXPECT_EQ(files_under(twins.root(Twin::Hostile) / "data", ".csv"), Lines());
}

TEST_F(SideDoors, ACheckedPlanSaysNothingOfHiddenRows) {
  const std::string sql = "SELECT n, max(s) FROM t WHERE n > 1000 GROUP BY n";
  const auto described = [&](Twin twin) {
    std::string text;
    for (const Column& column : twins.engine(twin).check(sql, caller_of("a")).columns)
      text += column.name + column.type;
    return text + to_json(twins.engine(twin).describe("t", caller_of("a")));
  };
  EXPECT_EQ(described(Twin::Hostile), described(Twin::Tame));
  EXPECT_EQ(described(Twin::Hostile).find("secret"), std::string::npos);
}

TEST_F(SideDoors, NothingOutlivesItsCallerOrItsContract) {
  const auto count_for = [&](const std::string& tenant) {
    return ask(engine, "SELECT count(*) AS n FROM t", caller_of(tenant));
  };
  const auto count_of = [](int rows) { return Outcome{.rows = {fmt::format(R"({{"n":{}}})", rows)}}; };
  for (int turn = 0; turn < 2; ++turn) {
    EXPECT_EQ(count_for("a"), count_of(75));
    EXPECT_EQ(count_for("b"), count_of(45));
    EXPECT_EQ(count_for("c' OR true OR 'c"), count_of(0));
  }

  // Through another engine, as another process would, and under the same version.
  Engine other(twins.root(Twin::Hostile));
  const Document narrower{
      R"({contract: t, version: 1, owner: z, binding: {parquet: data/}, expose: [{name: id, type: int64}],
                              rules: [{id: few, op: admit, expr: "row.id < 7"}]})"};
  other.register_contract(other.compile(narrower, {{"id", "int64"}}));
  EXPECT_FALSE(count_for("a").answered());
  other.publish("t", "a");
  EXPECT_EQ(count_for("a"), count_of(7));
  other.unpublish("t", "a");
  EXPECT_FALSE(count_for("a").answered());
}

TEST_F(SideDoors, EveryFormatAndTheEnvelopeCarryOnlyShownValues) {
  for (const Format format : {Format::Table, Format::Json, Format::Arrow, Format::Parquet}) {
    const auto saved = [&](Twin twin) {
      const Query query = twins.engine(twin).view("t", caller_of("a"), {.envelope = true});
      query.rows().save(format, twins.root(twin) / "out");
      return query.envelope().result_sha256 + read_text(twins.root(twin) / "out");
    };
    EXPECT_TRUE(saved(Twin::Hostile) == saved(Twin::Tame)) << "format " << static_cast<int>(format);
  }
}

TEST_F(SideDoors, ADamagedFileIsReportedWithoutItsValues) {
  const Path file = twins.data_file(Twin::Hostile);
  ASSERT_TRUE(ask(engine, "FROM t", caller_of("a")).answered());
  write_text(file, replaced(read_text(file), "SECRET", "SECRE\xff"));
  const Outcome outcome = ask(engine, "FROM t", caller_of("a"));
  EXPECT_FALSE(outcome.answered());
  EXPECT_EQ(outcome.error.find("SECRE"), std::string::npos) << outcome;
}

}  // namespace
}  // namespace stipule::test
