// Each change to a workspace is stopped at every step that touches the disk. It must leave the old state or the new.
#include <fmt/format.h>

#include "base/files.hpp"
#include "base/strings.hpp"
#include "support/every_step.hpp"

namespace stipule::test {
namespace {

class AtEveryStep : public EveryStep {
 protected:
  void expect_whole_write(const std::function<void()>& prepare, bool append, const std::string& before,
                          const std::string& after) {
    expect_old_or_new({.prepare = prepare,
                       .make = [&] { engine.write("ledger", new_rows, {.append = append}); },
                       .observe = [&] { return stored_ids(); },
                       .before = before,
                       .after = after,
                       .action = "write",
                       .go_on = [&] { append_more(); }});
  }

  // Another tool that reads the folder must find the same rows as a query just did.
  std::string stored_ids() {
    const std::string ids = ids_in(engine);
    const Lines files = files_under(root / "data", ".parquet");
    if (base::is_any_of(ids, kNotWritten, kUnknown)) {
      EXPECT_EQ(files, Lines());
      return ids;
    }
    const Verdict verdict = engine.validate("ledger");
    EXPECT_TRUE(verdict.valid);
    EXPECT_EQ(verdict.stray_files, Lines());
    EXPECT_EQ(verdict.changed_files, Lines());
    expect_rows_in_files(root / "data", verdict.row_count);
    return ids;
  }

  void append_more() {
    const std::string before = ids_in(engine);
    engine.write("ledger", later_rows, {.append = true});
    EXPECT_EQ(ids_in(engine), before == kNotWritten ? "40-44" : before + " 40-44");
    EXPECT_EQ(files_under(root / "data/_peql/staging"), Lines());
    EXPECT_EQ(ids_in(engine), stored_ids());
  }

  std::function<void()> written(bool partitioned) {
    return [this, partitioned] {
      register_ledger(engine, partitioned);
      engine.write("ledger", old_rows);
    };
  }

  void write_elsewhere() {
    register_ledger(engine);
    plain.write_parquet("SELECT id, 's0' AS shop, 'x' AS note FROM range(5) r(id)", root / "data/one.parquet");
    plain.write_parquet("SELECT id, 'x' AS note FROM range(5, 10) r(id)", root / "data/shop=s1/two.parquet");
  }
};

INSTANTIATE_TEST_SUITE_P(Commit, AtEveryStep, testing::ValuesIn(kFaults), name_of);

TEST_P(AtEveryStep, SlowFirstWrite) {
  expect_whole_write([&] { register_ledger(engine); }, false, kNotWritten, "20-25");
}

TEST_P(AtEveryStep, SlowOverwrite) { expect_whole_write(written(false), false, "0-9", "20-25"); }

TEST_P(AtEveryStep, SlowAppend) { expect_whole_write(written(false), true, "0-9", "0-9 20-25"); }

TEST_P(AtEveryStep, SlowPartitionedOverwrite) { expect_whole_write(written(true), false, "0-9", "20-25"); }

TEST_P(AtEveryStep, SlowAppendToExistingParquet) {
  expect_whole_write([&] { write_elsewhere(); }, true, "0-9", "0-9 20-25");
}

TEST_P(AtEveryStep, SlowRestore) {
  const auto prepare = [&] {
    written(true)();
    engine.write("ledger", new_rows);
  };
  const auto go_on = [&] {
    append_more();
    engine.restore("ledger", {.to = 1});
    EXPECT_EQ(stored_ids(), "0-9");
  };
  expect_old_or_new({.prepare = prepare,
                     .make = [&] { engine.restore("ledger"); },
                     .observe = [&] { return stored_ids(); },
                     .before = "20-25",
                     .after = "0-9",
                     .action = "restore",
                     .go_on = go_on});
}

// Wherever an overwrite stops, the other tool's rows are either still there or can be brought back.
TEST_P(AtEveryStep, SlowOverwriteOfExistingParquetCanBeUndone) {
  const auto undo = [&] {
    if (ids_in(engine) != "0-9") engine.restore("ledger");
    EXPECT_EQ(stored_ids(), "0-9");
  };
  expect_old_or_new({.prepare = [&] { write_elsewhere(); },
                     .make = [&] { engine.write("ledger", new_rows, {.force = true}); },
                     .observe = [&] { return stored_ids(); },
                     .before = "0-9",
                     .after = "20-25",
                     .action = "write",
                     .go_on = undo});
}

TEST_P(AtEveryStep, SlowRollBack) {
  const auto prepare = [&] {
    written(false)();
    register_ledger(engine, false, 2);
  };
  expect_old_or_new({.prepare = prepare,
                     .make = [&] { engine.unregister("ledger", "2"); },
                     .observe = [&] { return engine.list().at(0).version + " " + stored_ids(); },
                     .before = "2.0.0 0-9",
                     .after = "1.0.0 0-9",
                     .action = "unregister",
                     .go_on = [&] { append_more(); }});
}

TEST_P(AtEveryStep, SlowFirstRegistration) {
  expect_old_or_new({.prepare = [] {},
                     .make = [&] { register_ledger(engine); },
                     .observe = [&] { return ids_in(engine); },
                     .before = kUnknown,
                     .after = kNotWritten,
                     .action = "register",
                     .go_on =
                         [&] {
                           register_ledger(engine);
                           append_more();
                         }});
}

TEST_P(AtEveryStep, RegistrationOfANewVersion) {
  expect_old_or_new({.prepare = written(false),
                     .make = [&] { register_ledger(engine, false, 2); },
                     .observe = [&] { return engine.list().at(0).version + " " + stored_ids(); },
                     .before = "1.0.0 0-9",
                     .after = "2.0.0 0-9",
                     .action = "register",
                     .go_on = [&] { append_more(); }});
}

TEST_P(AtEveryStep, SlowAWriteThatBringsItsOwnContract) {
  const auto write = [&] {
    Writer writer = engine.begin_write(ledger_contract(true, 2), new_rows);
    writer.write_part(new_rows);
    writer.finish();
  };
  expect_old_or_new({.prepare = written(false),
                     .make = write,
                     .observe = [&] { return engine.list().at(0).version + " " + stored_ids(); },
                     .before = "1.0.0 0-9",
                     .after = "2.0.0 20-25",
                     .action = "register",
                     .go_on = [&] { append_more(); }});
}

TEST_P(AtEveryStep, Publication) {
  expect_old_or_new(
      {.prepare = written(false),
       .make = [&] { engine.publish("ledger", "b"); },
       .observe = [&] { return ask(engine, "FROM ledger", caller_of("b")).answered() ? "shared" : "private"; },
       .before = "private",
       .after = "shared",
       .action = "publish",
       .go_on = [&] { EXPECT_EQ(engine.unpublish("ledger", "b").shared_with, Lines()); }});
}

// The rows are saved to a file, so that those of a killed process can be seen too.
TEST_P(AtEveryStep, NoRowLeavesBeforeItsAuditLine) {
  const Path out = root / "out.json";
  expect_old_or_new({.prepare = written(false),
                     .make = [&] { write_text(out, json_rows(engine.view("ledger", caller_of("a")).rows()).at(0)); },
                     .observe = [&] { return std::filesystem::exists(out) ? "released" : "withheld"; },
                     .before = "withheld",
                     .after = "released",
                     .action = "query",
                     .go_on = [&] { EXPECT_EQ(ids_in(engine), "0-9"); }});
}

TEST_P(AtEveryStep, NoNoisedRowLeavesBeforeItsChargeIsStored) {
  const Path out = root / "out.json";
  const auto prepare = [&] {
    written(false)();
    const std::string noisy =
        "{contract: noisy, version: 1, inherits: ledger, rules: [{id: n, op: shape, operator: noise, "
        "column: id, params: {sensitivity: 1, epsilon: 4, budget: b}}]}";
    engine.register_contract(engine.compile({noisy}, engine.show("ledger").row_schema));
    json_rows(engine.query("SELECT sum(id) FROM noisy", caller_of("a")).rows());
  };
  const auto observe = [&] {
    const double spent = engine.budgets().at(0).callers.at(0).spent;
    EXPECT_TRUE(spent == 8 || (spent == 4 && !std::filesystem::exists(out))) << spent;
    return std::filesystem::exists(out) ? "released" : "withheld";
  };
  const auto ask_again = [&] {
    write_text(out, json_rows(engine.query("SELECT sum(id) FROM noisy", caller_of("a")).rows()).at(0));
  };
  for (int step = 0;; ++step) {
    std::filesystem::remove_all(root);
    prepare();
    const Interruption stop = interrupt(GetParam(), step, ask_again);
    EXPECT_EQ(observe(), std::string(stop.reached ? "withheld" : "released")) << step;
    if (!stop.reached) break;
  }
}

// The write dies before it can register its pending contract, and a compaction that began earlier commits next.
TEST(Commit, AContractThatCameWithACommitSurvivesTheNextOne) {
  const Scratch scratch;
  Engine engine(scratch.path(), {.threads = 1});
  register_ledger(engine);
  for (const int first : {0, 10})
    engine.write("ledger", ledger_rows(scratch.path(), first, first + 5), {.append = true});
  const Input rows = ledger_rows(scratch.path(), 20, 25);
  bool has_written = false;
  bool is_writing = false;
  base::set_fault_hook([&](std::string_view, const Path& path) {
    if (is_writing) return path.filename() == "v2.0.0.json" ? EIO : 0;
    if (path.extension() != ".staged" || std::exchange(has_written, true)) return 0;
    is_writing = true;
    Writer writer =
        Engine(scratch.path(), {.threads = 1}).begin_write(ledger_contract(false, 2), rows, {.append = true});
    writer.write_part(rows);
    EXPECT_FALSE(writer.finish().notes.empty());
    is_writing = false;
    return 0;
  });
  engine.compact("ledger");
  base::set_fault_hook(nullptr);
  EXPECT_EQ(engine.list().at(0).version + " " + ids_in(engine), "2.0.0 0-4 10-14 20-24");
}

// The write dies before it can register its pending contract, and another workspace then leaves no trace of its
// commit's files.
TEST(Commit, AContractThatCameWithACommitSurvivesAnotherWorkspace) {
  const Scratch scratch;
  Engine engine(scratch.path(), {.threads = 1});
  register_ledger(engine);
  engine.write("ledger", ledger_rows(scratch.path(), 0, 5));
  const Input rows = ledger_rows(scratch.path(), 20, 25);
  base::set_fault_hook([](std::string_view, const Path& path) { return path.filename() == "v2.0.0.json" ? EIO : 0; });
  Writer writer = engine.begin_write(ledger_contract(false, 2), rows, {.append = true});
  writer.write_part(rows);
  writer.finish();
  base::set_fault_hook(nullptr);
  ASSERT_TRUE(std::filesystem::exists(scratch / "_peql/contracts/ledger/pending.json"));

  std::filesystem::create_directory(scratch / "other");
  std::filesystem::create_directory_symlink(scratch / "data", scratch / "other/data");
  Engine other(scratch / "other", {.threads = 1});
  register_ledger(other);
  other.write("ledger", ledger_rows(scratch.path(), 30, 35), {.append = true});
  other.compact("ledger");
  other.vacuum("ledger");
  EXPECT_EQ(engine.list().at(0).version + " " + ids_in(engine), "2.0.0 0-4 20-24 30-34");
}

// The hook stops a step before it starts, but a real crash or a full disk can also cut one short.
TEST(Commit, AnAuditLineCutAnywhereIsReportedAndThenDropped) {
  const Scratch scratch;
  Engine engine(scratch.path());
  register_ledger(engine);
  const Path log = scratch / "_peql/audit.jsonl";
  const std::string sound = read_text(log);
  const AuditCheck before = engine.verify_audit();
  engine.publish("ledger", "b");
  const std::string line = lines_of(read_text(log).substr(sound.size())).at(0);
  for (std::size_t kept = 1; kept <= line.size(); ++kept) {
    write_text(log, sound + line.substr(0, kept));
    ASSERT_FALSE(engine.verify_audit().intact) << kept;
    engine.publish("ledger", "c");
    const AuditCheck after = engine.verify_audit(before.head);
    ASSERT_EQ(after.fault, "") << kept;
    ASSERT_EQ(after.entries, before.entries + 2) << kept;
  }
}

}  // namespace
}  // namespace stipule::test
