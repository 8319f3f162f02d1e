// A package that is converted over itself is stopped at every step. It must be whole, old or new, with its other files.
#include <set>

#include "faults.hpp"
#include "support.hpp"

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

}  // namespace
}  // namespace stipule::test
