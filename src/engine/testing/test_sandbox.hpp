// A workspace that is thrown away, with one test's fixtures written under the contracts that it needs.
#pragma once

#include <stipule/testing.hpp>

#include "contract/test_document.hpp"
#include "engine/catalog/definitions.hpp"
#include "engine/internal_api.hpp"

namespace stipule::engine {

class TestSandbox {
 public:
  struct Outcome {
    TestReport::Case report;
    std::set<std::string> contracts;  // Those that the query loaded.
    std::set<std::pair<std::string, std::string>>
        noted_rules;  // By contract: the rules that only remark on rows, and did.
  };

  TestSandbox(const Engine& host, const Definitions& definitions, const contract::TestDocument& test, Control control);

  [[nodiscard]] std::vector<ContractPtr> contracts() const;
  // `mutant`, unless null, is served in place of the contract of its name.
  Outcome run(const contract::TestCase& test_case, const ContractPtr& mutant = nullptr);

 private:
  void register_contracts(const Definitions& needed, const std::map<std::string, base::Path>& files);
  [[nodiscard]] std::string failure_for(const contract::TestCase& test_case, const Error& error) const;

  io::ScratchFolder folder_;
  Engine engine_;
  InternalApi api_;
  Control control_;
  std::set<std::pair<std::string, std::string>> broken_asserts_;  // By contract.
};

}  // namespace stipule::engine
