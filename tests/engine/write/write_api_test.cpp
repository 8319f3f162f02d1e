// Writes through the public API.
#include "support/ledger.hpp"

namespace stipule::test {
namespace {

class WriteApi : public testing::Test {
 protected:
  WriteApi() {
    register_ledger(engine);
    engine.write("ledger", rows(0, 10));
    stored_files = files_under(root / "data");
  }

  Input rows(int first, int end) { return ledger_rows(scratch.path(), first, end); }

  void expect_unchanged() {
    EXPECT_EQ(files_under(root / "data"), stored_files);
    EXPECT_EQ(ids_in(engine), "0-9");
  }

  Scratch scratch;
  Path root = scratch / "workspace";
  Engine engine{root};
  Lines stored_files;
};

TEST_F(WriteApi, PartsAppearTogetherWhenTheWriteFinishes) {
  Writer writer = engine.begin_write("ledger");
  EXPECT_EQ(writer.contract().name, "ledger");
  EXPECT_EQ(writer.write_part(rows(20, 25)).rows_written, 5);
  EXPECT_EQ(writer.write_part(rows(25, 25)).rows_written, 0);
  EXPECT_EQ(writer.write_part(rows(30, 33)).rows_written, 3);
  EXPECT_EQ(ids_in(engine), "0-9");

  const WriteReport report = writer.finish();
  EXPECT_EQ(report.rows_written, 8);
  EXPECT_EQ(report.table.value().row_count, 8);
  EXPECT_EQ(report.notes, Lines());
  EXPECT_EQ(report.verdict.data_hash, engine.validate("ledger").data_hash);
  EXPECT_EQ(ids_in(engine), "20-24 30-32");
  EXPECT_TRUE(fails_with(ErrorKind::Invalid, "already finished", [&] { writer.finish(); }));
  EXPECT_TRUE(fails_with(ErrorKind::Invalid, "already finished", [&] { writer.write_part(rows(40, 41)); }));
}

TEST_F(WriteApi, AWriteOfNoPartsEmptiesTheTableOnlyIfForced) {
  EXPECT_EQ(engine.begin_write("ledger", {.append = true}).finish().rows_written, 0);
  EXPECT_EQ(ids_in(engine), "0-9");
  EXPECT_TRUE(fails_with(ErrorKind::Refused, "no rows", [&] { engine.begin_write("ledger").finish(); }));
  EXPECT_EQ(engine.begin_write("ledger", {.force = true}).finish().rows_written, 0);
  EXPECT_EQ(ids_in(engine), "");
}

TEST_F(WriteApi, ADroppedWriterLeavesNothing) {
  engine.begin_write("ledger").write_part(rows(20, 25));
  expect_unchanged();
}

TEST_F(WriteApi, AFailedPartAbandonsTheWholeWrite) {
  Writer writer = engine.begin_write("ledger");
  writer.write_part(rows(20, 25));
  const Input bad = Input::from_file(write_text(scratch / "bad.csv", "id,shop,note\n30,s,a\n1.5,s,b\n"));
  EXPECT_TRUE(fails_with(ErrorKind::Invalid, "1.5", [&] { writer.write_part(bad); }));
  expect_unchanged();
  EXPECT_TRUE(fails_with(ErrorKind::Invalid, "failed", [&] { writer.finish(); }));
  expect_unchanged();
}

TEST_F(WriteApi, ABreakingRowInAnyPartRefusesThemAll) {
  Writer writer = engine.begin_write("ledger");
  const std::optional<Error> error = error_from([&] {
    writer.write_part(rows(-2, 3));
    writer.write_part(rows(20, 25));
    writer.write_part(rows(-9, -8));
    writer.finish();
  });
  ASSERT_TRUE(error);
  EXPECT_EQ(error->kind(), ErrorKind::Violated);
  EXPECT_TRUE(error->is_refusal());
  EXPECT_EQ(error->violations().at(0).rule, "counted");
  EXPECT_EQ(error->violations().at(0).rows, 3);
  expect_unchanged();
  EXPECT_EQ(audited(root, "write").back(), "refused");
}

TEST_F(WriteApi, EachPartHandsBackItsOwnExcludedRows) {
  Writer writer = engine.begin_write("ledger", {.on_violation = OnWriteViolation::Exclude});
  const Part first = writer.write_part(rows(-1, 3));
  const Part second = writer.write_part(rows(20, 25));
  const WriteReport report = writer.finish();
  EXPECT_EQ(json_rows(first.excluded.value()),
            Lines{R"({"id":-1,"shop":"s0","note":"note -1","_violations":["counted"]})"});
  EXPECT_EQ(json_rows(second.excluded.value()), Lines());
  EXPECT_EQ(report.rows_excluded, 1);
  EXPECT_EQ(report.violations, (Counts{{"counted", 1}}));
  EXPECT_EQ(ids_in(engine), "0-2 20-24");
}

TEST_F(WriteApi, AContractGivenWithTheWriteIsRegisteredOnlyAtItsEnd) {
  engine.begin_write(ledger_contract(false, 2), rows(20, 25)).write_part(rows(20, 25));
  EXPECT_EQ(engine.list().at(0).version, "1.0.0");
  Writer writer = engine.begin_write(ledger_contract(false, 2), rows(20, 25));
  writer.write_part(rows(20, 25));
  writer.finish();
  EXPECT_EQ(engine.list().at(0).version, "2.0.0");
  EXPECT_EQ(ids_in(engine), "20-24");
}

TEST_F(WriteApi, RulesRegisteredDuringAWriteStillBarItsRows) {
  Writer writer = engine.begin_write("ledger");
  writer.write_part(rows(20, 25));
  const Document stricter{replaced(ledger_contract().text, "row.id >= 0", "row.id >= 23")};
  engine.register_contract(engine.compile(stricter, rows(0, 10)));
  writer.finish();
  EXPECT_EQ(ids_in(engine), "23-24");
}

TEST_F(WriteApi, AStopBeforeTheFinishCommitsNothing) {
  const std::stop_source stop;
  Writer writer = engine.begin_write("ledger", {.control = {.stop = stop.get_token()}});
  writer.write_part(rows(20, 25));
  stop.request_stop();
  EXPECT_TRUE(fails_with(ErrorKind::Cancelled, "cancelled", [&] { writer.finish(); }));
  expect_unchanged();
  EXPECT_TRUE(
      fails_with(ErrorKind::Cancelled, "cancelled", [&] { engine.validate("ledger", {.stop = stop.get_token()}); }));
}

TEST_F(WriteApi, AWriterOutlivesItsEngine) {
  Writer writer = Engine(root).begin_write("ledger", {.append = true});
  writer.write_part(rows(20, 25));
  writer.finish();
  EXPECT_EQ(ids_in(engine), "0-9 20-24");
}

TEST_F(WriteApi, ACompiledContractLoadsOnlyWithItsOwnDocument) {
  const Compiled compiled = engine.compile(ledger_contract(false, 2), rows(0, 10));
  compiled.save(scratch / "compiled.json");
  EXPECT_EQ(to_json(Compiled::load(ledger_contract(false, 2), scratch / "compiled.json").info()),
            to_json(compiled.info()));
  EXPECT_TRUE(fails_with(ErrorKind::Invalid, "was not compiled from",
                         [&] { Compiled::load(ledger_contract(), scratch / "compiled.json"); }));
}

}  // namespace
}  // namespace stipule::test
