// A write is parallel, yet keeps every row and their order, whatever the sizes of the input's row groups.
#include <tuple>

#include <fmt/format.h>

#include "support/ledger.hpp"
#include "support/plain_db.hpp"

namespace stipule::test {
namespace {

constexpr int kRows = 300'000;
constexpr int kBarredEvery = 1000;

// Threads, rows in a row group of the input, and whether the table is partitioned.
using WriteOrder = testing::TestWithParam<std::tuple<int, int, bool>>;

INSTANTIATE_TEST_SUITE_P(Commit, WriteOrder,
                         testing::Combine(testing::Values(1, 8), testing::Values(2048, 70'000, kRows),
                                          testing::Bool()));

TEST_P(WriteOrder, SlowKeptAndExcludedRowsStayInOrder) {
  const auto [threads, row_group, partitioned] = GetParam();
  const Scratch scratch;
  const PlainDb plain;
  const Path input = scratch / "rows.parquet";
  plain.run(
      fmt::format("COPY (SELECT if(k % {} = 7, -k, k) AS id, 's' || k % 3 AS shop, 'x' AS note FROM range({}) r(k)) "
                  "TO '{}' (ROW_GROUP_SIZE {})",
                  kBarredEvery, kRows, input.string(), row_group));
  Engine engine(scratch.path(), {.threads = threads});
  register_ledger(engine, partitioned);
  const WriteOutcome outcome =
      engine.write("ledger", Input::from_file(input), {.on_violation = OnWriteViolation::Exclude});
  EXPECT_EQ(outcome.report.rows_written, kRows - (kRows / kBarredEvery));
  Rows(outcome.excluded.value()).save(Format::Parquet, scratch / "excluded.parquet");

  const auto digest = [&](const std::string& files, const std::string& filter, bool by_shop) {
    return plain.table(fmt::format("SELECT hash(list(id))::TEXT FROM '{}' WHERE {} GROUP BY {} ORDER BY 1",
                                   (scratch / files).string(), filter, by_shop ? "shop" : "()"));
  };
  EXPECT_EQ(digest("data/**/*.parquet", "true", partitioned), digest("rows.parquet", "id >= 0", partitioned));
  EXPECT_EQ(digest("excluded.parquet", "true", false), digest("rows.parquet", "id < 0", false));
}

}  // namespace
}  // namespace stipule::test
