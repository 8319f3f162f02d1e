// A package that is converted over itself is stopped at every step. It must be whole, old or new, with its other files.
#include <set>

#include "support/faults.hpp"
#include "support/support.hpp"

namespace stipule::test {
namespace {

class PackageSwap : public testing::TestWithParam<Fault> {};

INSTANTIATE_TEST_SUITE_P(Convert, PackageSwap,
                         testing::Values(Fault::Killed, Fault::FullForAStep, Fault::FullFromThen));

TEST_P(PackageSwap, LeavesTheOldPackageOrTheNew) {
  const Scratch scratch;
  const Path folder = scratch / "package";
  const PackageOptions options{.engine = {.threads = 1}};
  std::set<Lines> seen;
  bool reached = true;
  for (int step = 0; reached && !HasFailure(); ++step) {
    std::filesystem::remove_all(folder);
    std::filesystem::create_directories(folder / "data");
    write_text(folder / "data/a.tsv", "id\tname\n1\tx\n2\ty\n");
    write_text(folder / "data/notes.txt", "kept");
    write_text(folder / "datapackage.json", R"({"resources": [{"name": "a", "path": "data/a.tsv",
        "schema": {"fields": [{"name": "id", "type": "integer"}, {"name": "name"}]}}]})");
    const Interruption stop =
        interrupt(GetParam(), step, [&] { std::ignore = Package(folder, options).convert(folder, {.format = "csv"}); });
    SCOPED_TRACE(stop.where);
    reached = stop.reached;
    const ValidationReport report = Package(folder, options).validate();
    EXPECT_EQ(report.to_text(), "valid: 0 errors, 0 warnings; read 2 rows in 1 table\n");
    seen.insert(files_under(folder));
  }
  EXPECT_EQ(seen, (std::set<Lines>{{"data/a.tsv", "data/notes.txt", "datapackage.json"},
                                   {"a.csv", "data/notes.txt", "datapackage.json"}}));
}

TEST_P(PackageSwap, LeavesBothEditedTablesOrNeither) {
  const Scratch scratch;
  const Path folder = scratch / "package";
  const auto edit_both = [&] {
    PackageOptions options{.engine = {.threads = 1}};
    const Package source(folder, options);
    for (const std::string name : {"a", "b"})
      options.frames.emplace(name, Change::delete_rows(source.table(name), std::vector<std::int64_t>{0}).after());
    std::ignore = Package(folder, options).convert(folder, {.overwrite = true, .keep_layout = true});
  };
  std::set<std::string> seen;
  bool reached = true;
  for (int step = 0; reached && !HasFailure(); ++step) {
    std::filesystem::remove_all(folder);
    std::filesystem::create_directories(folder / "data");
    write_text(folder / "data/a.csv", "id\n1\n2\n");
    write_text(folder / "b.csv", "a\n1\n2\n");
    write_text(folder / "datapackage.json", R"({"resources": [
        {"name": "a", "path": "data/a.csv", "bytes": 7, "schema": {"fields": [{"name": "id"}]}},
        {"name": "b", "path": "b.csv", "schema": {"fields": [{"name": "a"}],
            "foreignKeys": [{"fields": "a", "reference": {"resource": "a", "fields": "id"}}]}}]})");
    const Interruption stop = interrupt(GetParam(), step, edit_both);
    SCOPED_TRACE(stop.where);
    reached = stop.reached;
    seen.insert(Package(folder, {.engine = {.threads = 1}}).validate().to_text());
    EXPECT_EQ(files_under(folder), (Lines{"b.csv", "data/a.csv", "datapackage.json"}));
  }
  EXPECT_EQ(seen, (std::set<std::string>{"valid: 0 errors, 0 warnings; read 4 rows in 2 tables\n",
                                         "valid: 0 errors, 0 warnings; read 2 rows in 2 tables\n"}));
}

}  // namespace
}  // namespace stipule::test
