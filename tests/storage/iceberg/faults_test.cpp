// Each change to an Iceberg table is stopped at every step that touches the disk, bar those within SQLite.
#include <algorithm>

#include "base/files.hpp"
#include "support/every_step.hpp"

namespace stipule::test {
namespace {

class OnIceberg : public EveryStep {
 protected:
  void expect_whole(const std::string& action, const std::function<void()>& prepare, const std::function<void()>& make,
                    const std::string& before, const std::string& after) {
    expect_old_or_new({.prepare = prepare,
                       .make = make,
                       .observe = [&] { return state(); },
                       .before = before,
                       .after = after,
                       .action = action,
                       .go_on = [&] { append_and_vacuum(); }});
  }

  std::function<void()> appended(const std::vector<Input>& parts) {
    return [this, parts] {
      register_iceberg_ledger(engine);
      for (const Input& part : parts) engine.write("ledger", part, {.append = true});
    };
  }

  // The ids, and how many snapshots there are.
  std::string state() {
    const std::string ids = ids_in(engine);
    if (ids == kNotWritten) return kNotWritten;
    EXPECT_TRUE(engine.validate("ledger").valid);
    return ids + " in " + std::to_string(engine.history("ledger").size());
  }

  // No row may outlast this, but for those of the table.
  void append_and_vacuum() {
    const std::string before = ids_in(engine);
    engine.write("ledger", later_rows, {.append = true});
    const VacuumReport report = engine.vacuum("ledger");
    EXPECT_EQ(report.notes, Lines());
    EXPECT_EQ(report.stray_files, Lines());
    EXPECT_EQ(ids_in(engine), before == kNotWritten ? "40-44" : before + " 40-44");
    expect_rows_in_files(root, engine.validate("ledger").row_count);
    for (const std::string& name : files_under(root)) {
      EXPECT_TRUE(name.ends_with(".parquet") || !read_text(root / name).starts_with("PAR1")) << name;
      EXPECT_FALSE(base::is_temporary_name(Path(name).filename().string())) << name;
    }
    // What the last vacuum wrote, and nothing from an attempt that failed.
    const auto is_metadata = [](const std::string& name) { return name.ends_with(".metadata.json"); };
    EXPECT_EQ(std::ranges::count_if(files_under(root), is_metadata), 1);
  }
};

INSTANTIATE_TEST_SUITE_P(Commit, OnIceberg, testing::ValuesIn(kFaults), name_of);

TEST_P(OnIceberg, SlowFirstWrite) {
  expect_whole("write", appended({}), [&] { engine.write("ledger", new_rows); }, kNotWritten, "20-25 in 1");
}

TEST_P(OnIceberg, SlowOverwrite) {
  expect_whole("write", appended({old_rows}), [&] { engine.write("ledger", new_rows); }, "0-9 in 1", "20-25 in 2");
}

TEST_P(OnIceberg, SlowAppend) {
  const auto append = [&] { engine.write("ledger", new_rows, {.append = true}); };
  expect_whole("write", appended({old_rows}), append, "0-9 in 1", "0-9 20-25 in 2");
}

TEST_P(OnIceberg, SlowDelete) {
  expect_whole(
      "delete", appended({old_rows}), [&] { engine.delete_rows("ledger", "row.id < 3"); }, "0-9 in 1", "3-9 in 2");
}

TEST_P(OnIceberg, SlowCompaction) {
  const auto compact = [&] { engine.compact("ledger"); };
  expect_whole("compact", appended({old_rows, new_rows}), compact, "0-9 20-25 in 2", "0-9 20-25 in 3");
}

TEST_P(OnIceberg, SlowVacuum) {
  const auto prepare = [&] {
    appended({old_rows})();
    engine.write("ledger", new_rows);
  };
  // One that fails may have expired the snapshot already. The next must finish its work.
  expect_old_or_new({.prepare = prepare,
                     .make = [&] { engine.vacuum("ledger"); },
                     .observe = [&] { return ids_in(engine); },
                     .before = "20-25",
                     .after = "20-25",
                     .action = "vacuum",
                     .go_on = [&] { append_and_vacuum(); }});
}

}  // namespace
}  // namespace stipule::test
