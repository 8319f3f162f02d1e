// Finds the rules that no case exercises, by mutation: a rule is exercised if some case fails without it.
#pragma once

#include "engine/testing/test_sandbox.hpp"

namespace stipule::engine {

class RuleCoverage {
 public:
  explicit RuleCoverage(const Definitions& definitions);

  // `outcomes` has one for each case. Only the cases that passed count.
  void add(TestSandbox& sandbox, const std::vector<contract::TestCase>& cases,
           const std::vector<TestSandbox::Outcome>& outcomes);

  [[nodiscard]] std::vector<TestReport::Rule> unexercised() const;

 private:
  struct DeclaredRule {
    const Definitions::Parsed* source;
    const contract::Document::Rule* rule;

    // Whether it gave the compiled contract the rule with this id.
    [[nodiscard]] bool gave(const contract::Contract& contract, const std::string& id) const;
  };

  std::vector<DeclaredRule> unexercised_;
};

}  // namespace stipule::engine
