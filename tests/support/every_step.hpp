// Stops a change to the ledger at each of its steps in turn. It must leave the old state or the new.
#pragma once

#include <array>

#include "support/faults.hpp"
#include "support/ledger.hpp"
#include "support/plain_db.hpp"

namespace stipule::test {

inline constexpr std::array kFaults = {Fault::Killed, Fault::FullForAStep, Fault::FullFromThen};

std::string name_of(const testing::TestParamInfo<Fault>& each);

struct Change {
  std::function<void()> prepare;
  std::function<void()> make;
  std::function<std::string()> observe;
  std::string before;
  std::string after;
  std::string action;           // In the audit log.
  std::function<void()> go_on;  // Shows that the workspace is fit for more work.
};

class EveryStep : public testing::TestWithParam<Fault> {
 protected:
  void expect_old_or_new(const Change& change);
  // As another tool would count them, that reads all the Parquet beneath the folder.
  void expect_rows_in_files(const Path& folder, std::int64_t rows);

  const std::string kNotWritten{to_string(ErrorKind::NotWritten)};
  const std::string kUnknown{to_string(ErrorKind::UnknownContract)};
  Scratch scratch;
  Path root = scratch / "workspace";
  // One thread keeps the steps in one order, and lets the process fork.
  Engine engine{root, {.threads = 1}};
  PlainDb plain;
  Input old_rows = ledger_rows(scratch.path(), 0, 10);
  Input new_rows = ledger_rows(scratch.path(), 20, 26);
  Input later_rows = ledger_rows(scratch.path(), 40, 45);

 private:
  static void expect_state(const Change& change, const Interruption& stop, const std::string& found);
};

}  // namespace stipule::test
