// Writers and readers at once lose nothing, and each reader sees one commit whole.
#include <algorithm>
#include <atomic>
#include <future>
#include <set>

#include <fmt/format.h>

#include "support/ledger.hpp"

namespace stipule::test {
namespace {

constexpr int kWriters = 3;
constexpr int kTurns = 12;
constexpr int kRowsInBatch = 50;

class Concurrency : public testing::TestWithParam<bool> {
 protected:
  Concurrency() { register_ledger(engine, GetParam()); }

  // Half the threads share one engine. The others have their own, which meet only on the disk, as processes do.
  Engine engine_for(int thread) { return thread % 2 == 0 ? engine : Engine(root); }

  Input batch(int number) { return ledger_rows(scratch.path(), number * kRowsInBatch, (number + 1) * kRowsInBatch); }

  void write_while_reading(bool append, const std::function<void(Engine&)>& read) {
    std::atomic<bool> writing = true;
    std::vector<std::future<void>> readers;
    std::vector<std::future<void>> writers;
    for (int thread = 0; thread < kWriters; ++thread) {
      readers.push_back(std::async(std::launch::async, [&, thread] {
        for (Engine own = engine_for(thread); writing;) read(own);
      }));
      writers.push_back(std::async(std::launch::async, [&, thread] {
        Engine own = engine_for(thread);
        for (int turn = 0; turn < kTurns; ++turn)
          own.write("ledger", batch((turn * kWriters) + thread), {.append = append});
      }));
    }
    for (const auto& writer : writers) writer.wait();
    writing = false;
    for (auto& writer : writers) writer.get();
    for (auto& reader : readers) reader.get();
  }

  void expect_tidy(std::int64_t rows) {
    const Verdict verdict = engine.validate("ledger");
    EXPECT_EQ(verdict.row_count, rows);
    EXPECT_EQ(verdict.stray_files, Lines());
    EXPECT_LE(files_under(root / "data/_peql/commits").size(), 10);
    EXPECT_EQ(engine.vacuum("ledger").notes, Lines());
    EXPECT_EQ(files_under(root / "data/_peql/commits").size(), 1);
    EXPECT_EQ(engine.verify_audit().fault, "");
  }

  Scratch scratch;
  Path root = scratch / "workspace";
  Engine engine{root};
};

INSTANTIATE_TEST_SUITE_P(Commit, Concurrency, testing::Bool(),
                         [](const auto& each) { return each.param ? "Partitioned" : "Flat"; });

TEST_P(Concurrency, AppendsLoseNothing) {
  const std::string broken_batches = fmt::format(
      "SELECT id // {0} FROM ledger GROUP BY 1 HAVING count(*) <> {0} OR count(DISTINCT note) <> {0}", kRowsInBatch);
  write_while_reading(true, [&](Engine& own) {
    const Outcome outcome = ask(own, broken_batches, caller_of("a"));
    if (outcome.error.find("no data yet") != std::string::npos) return;
    EXPECT_EQ(outcome, Outcome());
  });
  constexpr int kRows = kWriters * kTurns * kRowsInBatch;
  EXPECT_EQ(ids_in(engine), fmt::format("0-{}", kRows - 1));
  EXPECT_EQ(engine.list().at(0).row_count, kRows);
  EXPECT_EQ(std::ranges::count(audited(root, "write"), "written"), kWriters * kTurns);
  expect_tidy(kRows);
}

TEST_P(Concurrency, OverwritesNeverMix) {
  std::set<std::string> batches;
  for (int i = 0; i < kWriters * kTurns; ++i)
    batches.insert(fmt::format("{}-{}", i * kRowsInBatch, ((i + 1) * kRowsInBatch) - 1));
  engine.write("ledger", batch(0));
  write_while_reading(false, [&](Engine& own) {
    const std::string ids = ids_in(own);
    EXPECT_TRUE(batches.contains(ids)) << ids;
    const Verdict verdict = own.validate("ledger");
    EXPECT_EQ(verdict.row_count, kRowsInBatch);
    EXPECT_EQ(verdict.stray_files, Lines());
  });
  EXPECT_EQ(files_under(root / "data", ".parquet").size(), GetParam() ? 2 : 1);
  expect_tidy(kRowsInBatch);
}

TEST_P(Concurrency, SlowAReaderThatBeganBeforeAnOverwriteReadsTheOldRowsWhole) {
  // More than a query reads ahead, so that the last files are not yet open when they are replaced.
  constexpr int kFiles = 8;
  constexpr int kRowsInFile = 40'000;
  for (int i = 0; i < kFiles; ++i) {
    engine.write("ledger", ledger_rows(scratch.path(), i * kRowsInFile, (i + 1) * kRowsInFile), {.append = true});
  }
  const Query early = Engine(root, {.threads = 1}).view("ledger", caller_of("a"));
  ASSERT_EQ(audited(root, "query"), Lines{"started"});
  engine.write("ledger", batch(1));
  engine.write("ledger", batch(2));
  EXPECT_EQ(ids_in(engine), "100-149");

  EXPECT_EQ(runs_of(early.rows()), fmt::format("0-{}", (kFiles * kRowsInFile) - 1));
  EXPECT_EQ(files_under(root / "data", ".parquet").size(), GetParam() ? 2 : 1);
  expect_tidy(kRowsInBatch);
}

TEST_P(Concurrency, AnAppendThatBeganBeforeAnOverwriteFollowsIt) {
  engine.write("ledger", batch(0));
  Writer slow = engine.begin_write("ledger", {.append = true});
  slow.write_part(batch(2));
  Engine(root).write("ledger", batch(4));
  EXPECT_EQ(slow.finish().table.value().row_count, 2 * kRowsInBatch);
  EXPECT_EQ(ids_in(engine), "100-149 200-249");
  expect_tidy(std::int64_t{2} * kRowsInBatch);
}

TEST(Commit, PublicationsAtOnceAreAllKept) {
  const Scratch scratch;
  Engine engine(scratch.path());
  register_ledger(engine);
  std::vector<std::future<void>> publishers;
  publishers.reserve(kWriters);
  for (int thread = 0; thread < kWriters; ++thread) {
    publishers.push_back(std::async(std::launch::async, [&, thread] {
      Engine own(scratch.path());
      for (int turn = 0; turn < kTurns; ++turn) {
        own.publish("ledger", fmt::format("tenant {} {}", thread, turn));
        register_ledger(own);
      }
    }));
  }
  for (auto& publisher : publishers) publisher.get();
  EXPECT_EQ(engine.list().at(0).shared_with.size(), kWriters * kTurns);
  EXPECT_EQ(engine.verify_audit().fault, "");
}

}  // namespace
}  // namespace stipule::test
