// An `apply` that is stopped at any step must leave all of the old contracts, policies and publications, or all of the
// new.
#include <fmt/format.h>

#include "support/every_step.hpp"

namespace stipule::test {
namespace {

class ApplyAtEveryStep : public EveryStep {
 protected:
  Path folder_of(int version) {
    const Path folder = scratch / fmt::format("v{}", version);
    std::filesystem::create_directories(folder);
    for (const std::string& name : {std::string("ledger"), fmt::format("only_in_{}", version)}) {
      write_text(folder / (name + ".yaml"), fmt::format(R"yaml(
contract: {0}
version: {1}
owner: books
binding: {{parquet: {0}/}}
publish: [tenant{1}]
expose: [{{name: id, type: int64}}, {{name: shop, type: utf8}}, {{name: note, type: utf8, tags: [secret]}}]
)yaml",
                                                        name, version));
    }
    write_text(folder / "policy.yaml", fmt::format(R"yaml(
policy: secrets
owner: books
rules: [{{id: mask, op: transform, tag: secret, expr: "'mask {}'"}}]
)yaml",
                                                   version));
    return folder;
  }

  std::string catalog() {
    std::string state = ask(engine, "SELECT DISTINCT note FROM ledger", caller_of("books")).rows.at(0);
    for (const Listing& each : engine.list())
      state += fmt::format(" {}@{}:{}", each.name, each.version, each.shared_with.at(0));
    return state;
  }
};

TEST_P(ApplyAtEveryStep, AppliesAllOrNothing) {
  const Path first = folder_of(1);
  const Path second = folder_of(2);
  const ApplyOptions options{.allow_widening = true, .prune = true};
  const std::string after = R"({"note":"mask 2"} ledger@2.0.0:tenant2 only_in_2@2.0.0:tenant2)";
  expect_old_or_new({.prepare =
                         [&] {
                           engine.apply(first, options);
                           engine.write("ledger", old_rows);
                         },
                     .make = [&] { engine.apply(second, options); },
                     .observe = [&] { return catalog(); },
                     .before = R"({"note":"mask 1"} ledger@1.0.0:tenant1 only_in_1@1.0.0:tenant1)",
                     .after = after,
                     .action = "apply",
                     .go_on =
                         [&] {
                           engine.apply(second, options);
                           EXPECT_EQ(catalog(), after);
                         }});
}

INSTANTIATE_TEST_SUITE_P(Catalog, ApplyAtEveryStep, testing::ValuesIn(kFaults), name_of);

}  // namespace
}  // namespace stipule::test
