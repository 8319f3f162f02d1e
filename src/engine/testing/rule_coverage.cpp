#include "engine/testing/rule_coverage.hpp"

#include "base/strings.hpp"
#include "contract/policy.hpp"

namespace stipule::engine {
namespace {

using contract::Contract;

constexpr std::array kCheckRules = {&Contract::decides, &Contract::admits, &Contract::asserts, &Contract::guarantees};

std::set<std::string> rule_ids(const Contract& contract) {
  std::set<std::string> ids;
  for (const auto rules : kCheckRules) {
    for (const contract::CheckRule& rule : contract.*rules) ids.insert(rule.id);
  }
  for (const contract::Shape& shape : contract.shapes) ids.insert(shape.id);
  for (const contract::ExposedColumn& column : contract.exposed) {
    for (const contract::Mask& mask : column.masks) ids.insert(mask.rule);
  }
  return ids;
}

ContractPtr without_rule(Contract contract, const std::string& id) {
  const auto has_id = [&](const auto& rule) { return rule.id == id; };
  for (const auto rules : kCheckRules) std::erase_if(contract.*rules, has_id);
  std::erase_if(contract.shapes, has_id);
  for (contract::ExposedColumn& column : contract.exposed) {
    for (const contract::Mask& mask : column.masks) {
      if (mask.rule != id) continue;
      // A mask that changes the type cannot give way to the stored value.
      const bool keeps_type = mask.input && mask.input->type == mask.output->type;
      column.transform =
          cel::substitute(column.transform, mask.output, keeps_type ? mask.input : cel::literal(mask.output->type, {}));
    }
  }
  return std::make_shared<const Contract>(std::move(contract));
}

}  // namespace

bool RuleCoverage::DeclaredRule::gave(const Contract& contract, const std::string& id) const {
  const contract::Document& document = source->document;
  const bool has_id = document.is_policy ? contract::is_id_of(id, document, *rule) : id == rule->id.value;
  return has_id && base::find_by(document.is_policy ? contract.policies : contract.sources, &contract::Source::text,
                                 source->source.text) != nullptr;
}

RuleCoverage::RuleCoverage(const Definitions& definitions) {
  const auto add_rules = [&](const Definitions::Parsed& source) {
    for (const contract::Document::Rule& rule : source.document.rules) unexercised_.push_back({&source, &rule});
  };
  for (const auto& [name, source] : definitions.contracts) add_rules(source);
  std::ranges::for_each(definitions.policies, add_rules);
}

void RuleCoverage::add(TestSandbox& sandbox, const std::vector<contract::TestCase>& cases,
                       const std::vector<TestSandbox::Outcome>& outcomes) {
  const auto is_exercised = [&](const Contract& contract, const std::string& id) {
    const ContractPtr mutant = without_rule(contract, id);
    for (std::size_t i = 0; i < cases.size(); ++i) {
      if (!outcomes[i].report.failure.empty() || !outcomes[i].contracts.contains(contract.name)) continue;
      if (outcomes[i].noted_rules.contains({contract.name, id}) ||
          !sandbox.run(cases[i], mutant).report.failure.empty())
        return true;
    }
    return false;
  };
  for (const ContractPtr& contract : sandbox.contracts()) {
    for (const std::string& id : rule_ids(*contract))
      std::erase_if(unexercised_,
                    [&](const DeclaredRule& each) { return each.gave(*contract, id) && is_exercised(*contract, id); });
  }
}

std::vector<TestReport::Rule> RuleCoverage::unexercised() const {
  std::vector<TestReport::Rule> rules;
  rules.reserve(unexercised_.size());
  for (const auto& [source, rule] : unexercised_)
    rules.push_back({source->document.is_policy ? "policy" : "contract", source->document.name.value, rule->id.value});
  return rules;
}

}  // namespace stipule::engine
