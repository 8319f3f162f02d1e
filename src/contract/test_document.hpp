// A parsed test: some fixtures, and what callers should get from them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <stipule/caller.hpp>

#include "base/files.hpp"
#include "base/json.hpp"
#include "contract/diagnostics.hpp"

namespace stipule::contract {

constexpr const char* kTestErrorHeading = "the test cannot be run";

struct TestCase {
  std::string name;
  int line = 0;
  Caller caller;
  std::string sql;
  bool checks_guarantees = false;

  // Exactly one of these three is set. Each scalar of `rows` is null or text, until a column gives it a type.
  std::optional<base::Json> rows;
  std::optional<bool> refused;
  std::optional<std::string> error;
  std::string refusing_rule;  // Empty if any refusal will do.
};

struct TestDocument {
  struct Fixture {
    SourceString contract;
    base::Path file;
  };

  std::string name;
  std::vector<Fixture> fixtures;
  std::vector<TestCase> cases;
};

// Files are named relative to `source.origin`. Throws a Compile error that holds every diagnostic.
TestDocument parse_test(const Source& source);

}  // namespace stipule::contract
