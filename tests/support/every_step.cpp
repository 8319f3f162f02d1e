#include "support/every_step.hpp"

#include <iostream>
#include <set>

#include <fmt/format.h>

#include "base/strings.hpp"

namespace stipule::test {

std::string name_of(const testing::TestParamInfo<Fault>& each) {
  return Lines{"Killed", "FullForAStep", "FullFromThen"}.at(static_cast<std::size_t>(each.param));
}

void EveryStep::expect_old_or_new(const Change& change) {
  std::set<std::string> seen;
  int step = 0;
  for (bool reached = true; reached && !HasFailure(); ++step) {
    std::filesystem::remove_all(root);
    change.prepare();
    const std::size_t earlier_lines = audited(root, change.action).size();
    const Interruption stop = interrupt(GetParam(), step, change.make);
    SCOPED_TRACE(fmt::format("step {} {}", step, stop.where));
    reached = stop.reached;
    const std::string found = change.observe();
    seen.insert(found);
    expect_state(change, stop, found);
    if (found != change.before) {
      EXPECT_GT(audited(root, change.action).size(), earlier_lines) << "the change is not in the audit log";
    }
    change.go_on();
    EXPECT_EQ(engine.verify_audit().fault, "");
  }
  EXPECT_EQ(seen, (std::set{change.before, change.after}));
  std::cout << step - 1 << " steps\n";
}

void EveryStep::expect_rows_in_files(const Path& folder, std::int64_t rows) {
  const std::string count = fmt::format(
      "SELECT count(*)::TEXT FROM read_parquet('{}/**/*.parquet', union_by_name = true, hive_partitioning = false)",
      folder.string());
  EXPECT_EQ(plain.ask(count), Outcome{.rows = {std::to_string(rows)}});
}

void EveryStep::expect_state(const Change& change, const Interruption& stop, const std::string& found) {
  if (stop.error) {
    EXPECT_EQ(stop.error->kind(), ErrorKind::Io) << stop.error->what();
    const std::string message = stop.error->what();
    EXPECT_TRUE(message.ends_with("No space left on device")) << message;
    EXPECT_EQ(found, message.find("is in place") == std::string::npos ? change.before : change.after) << message;
  } else if (GetParam() == Fault::Killed && stop.reached) {
    EXPECT_TRUE(base::is_any_of(found, change.before, change.after)) << found;
  } else {
    EXPECT_EQ(found, change.after);
  }
}

}  // namespace stipule::test
