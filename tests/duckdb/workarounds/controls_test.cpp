// Controls that need DuckDB's C++ API. Each shows that plain DuckDB has the fault that the named workaround is
// for. One that fails after an upgrade means that the workaround can go. src/duckdb/workarounds/README.md lists them.
#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include <duckdb.hpp>
#include <duckdb/execution/column_binding_resolver.hpp>
#include <duckdb/optimizer/late_materialization.hpp>
#include <duckdb/optimizer/optimizer.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_filter.hpp>
#include <duckdb/planner/planner.hpp>
#include <gtest/gtest.h>
#include <parquet_writer.hpp>

#include "support/support.hpp"

namespace stipule::test {
namespace {

using duckdb::LogicalOperator;
using duckdb::LogicalOperatorType;

class DuckDbControl : public testing::Test {
 protected:
  void run(const std::string& sql) {
    const auto result = connection.Query(sql);
    if (result->HasError()) result->ThrowError();
  }

  // The first operator of this type, from the root down. Null if there is none.
  static LogicalOperator* find(LogicalOperator& op, LogicalOperatorType type) {
    if (op.type == type) return &op;
    for (const auto& child : op.children) {
      if (LogicalOperator* found = find(*child, type)) return found;
    }
    return nullptr;
  }

  duckdb::DuckDB database{nullptr};
  duckdb::Connection connection{database};
};

// bloom_filter_race.cpp. The race cannot be shown at will, so this shows the plan that allows it: the join sends its
// filters to a scan in another pipeline, and has the flag that makes one of them a Bloom filter. If DuckDB keeps this
// plan but publishes the filter only once it is filled, this still passes, so read its hash join at an upgrade.
TEST_F(DuckDbControl, AJoinSendsABloomFilterBeneathAnAggregate) {
  run("CREATE TABLE parent AS SELECT hash(k) AS id, k AS n FROM range(100000) r(k);"
      "CREATE TABLE child AS SELECT hash(k * 7) AS id, k AS n FROM range(100) r(k)");
  const auto plan = connection.ExtractPlan(
      "SELECT least_n FROM (SELECT id, min(n) AS least_n FROM parent GROUP BY id) JOIN (FROM child WHERE n % 5 <> 4) "
      "USING (id)");
  LogicalOperator* found = find(*plan, LogicalOperatorType::LOGICAL_COMPARISON_JOIN);
  ASSERT_NE(found, nullptr);
  const auto& join = found->Cast<duckdb::LogicalComparisonJoin>();
  ASSERT_NE(find(*join.children[0], LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY), nullptr);
  ASSERT_TRUE(join.filter_pushdown);
  EXPECT_FALSE(join.filter_pushdown->probe_info.empty());
  EXPECT_TRUE(join.filter_pushdown->build_side_has_filter);
}

// late_materialization.cpp. DuckDB itself runs the pass before filters have projection maps, and the gate after.
TEST_F(DuckDbControl, LateMaterializationLosesARowIdBehindAProjectionMap) {
  const Scratch scratch;
  const std::string file = "'" + (scratch / "rows.parquet").string() + "'";
  run("COPY (SELECT k, k % 7 AS a, k % 11 AS b, k * 2 AS c FROM range(1000) r(k)) TO " + file);
  run("SET disabled_optimizers = 'late_materialization'; BEGIN");
  const auto materialize_late = [&](bool keeps_map) {
    duckdb::Parser parser;
    parser.ParseQuery("SELECT k FROM " + file + " WHERE a + b > 3 AND c > 10 ORDER BY k DESC LIMIT 2");
    duckdb::Planner planner(*connection.context);
    planner.CreatePlan(std::move(parser.statements[0]));
    duckdb::Optimizer optimizer(*planner.binder, *connection.context);
    auto plan = optimizer.Optimize(std::move(planner.plan));
    LogicalOperator* filter = find(*plan, LogicalOperatorType::LOGICAL_FILTER);
    if (filter == nullptr || !filter->HasProjectionMap()) throw std::logic_error("the plan has no projection map");
    if (!keeps_map) filter->Cast<duckdb::LogicalFilter>().projection_map.clear();
    plan->ResolveOperatorTypes();
    plan = duckdb::LateMaterialization(optimizer).Optimize(std::move(plan));
    plan->ResolveOperatorTypes();
    duckdb::ColumnBindingResolver().VisitOperator(*plan);
  };
  EXPECT_NO_THROW(materialize_late(false));
  EXPECT_THROW(materialize_late(true), duckdb::InternalException);
}

std::thread::id fetching_thread;
std::atomic<bool> may_fail = false;

// A worker that gets past the first row group waits here, and then fails.
std::int64_t fail_on_a_worker(std::int64_t row) {
  if (std::cmp_less(row, DEFAULT_ROW_GROUP_SIZE) || std::this_thread::get_id() == fetching_thread) return row;
  may_fail.wait(false);
  throw duckdb::InvalidInputException("the cause");
}

// stream_errors.cpp. A worker is made to fail between two fetches. In a few runs none gets that far, so it is retried.
TEST_F(DuckDbControl, AStreamReportsAnInterruptInPlaceOfAWorkersError) {
  constexpr int kTries = 50;
  run("CREATE TABLE numbers AS FROM range(2000000) r(k);"
      "SET threads = 4; SET streaming_buffer_size = '100KB'; SET preserve_insertion_order = false");
  fetching_thread = std::this_thread::get_id();
  connection.CreateScalarFunction<std::int64_t, std::int64_t>("fail_on_a_worker", fail_on_a_worker);
  bool has_lost_the_cause = false;
  for (int i = 0; i < kTries && !has_lost_the_cause; ++i) {
    may_fail = false;
    const auto rows = connection.SendQuery("SELECT fail_on_a_worker(k) FROM numbers");
    may_fail = true;
    may_fail.notify_all();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    while (!rows->HasError() && rows->Fetch()) continue;
    has_lost_the_cause = rows->HasError() && rows->GetErrorType() == duckdb::ExceptionType::INTERRUPT;
  }
  EXPECT_TRUE(has_lost_the_cause);
}

template <class Writer>
constexpr bool kExposesColumnWriters = requires(Writer writer) { writer.column_writers; };
template <class Writer>
constexpr bool kExposesFooter = requires(Writer writer) { writer.file_meta_data; };

// writer_members.cpp, which stops compiling if either member is renamed. An accessor with a new name would not show
// here.
TEST_F(DuckDbControl, TheParquetWriterHidesItsColumnWritersAndFooter) {
  EXPECT_FALSE(kExposesColumnWriters<duckdb::ParquetWriter>);
  EXPECT_FALSE(kExposesFooter<duckdb::ParquetWriter>);
}

}  // namespace
}  // namespace stipule::test
