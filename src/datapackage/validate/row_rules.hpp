// CEL rules across a row's fields.
#pragma once

#include "datapackage/frame/selection.hpp"
#include "datapackage/validate/violations.hpp"
#include "text/pieces.hpp"

namespace stipule::datapackage {

// By table.
std::map<std::string, std::vector<RowRule>> read_rules_file(const base::Path& path, const Model& model);
// The columns that an expression reads and that are not among these.
Names lacking(const std::string& expression, const Names& columns);

// condition.cpp. These are true where a rule holds. A row whose answer rests on a null is exempt, as it is from a
// constraint; any other error, such as a division by zero, breaks the rule.
cel::Tree rule_tree(const std::string& rule, const Columns& columns);
RowTest rule_test(const std::string& rule, const Columns& columns);

struct RunnableRule {
  const RowRule* written;
  RowTest holds;
  Rule* found;
};

// The others are noted.
std::vector<RunnableRule> runnable_rules(const Frame::State& frame, const Resource& resource,
                                         const std::vector<RowRule>& rules, Findings& findings, const Notes& notes,
                                         const Control& control);

// The rules are worked out in SQL first. The pass that checks the cells then gives each broken row its line.
class RowRuleChecks {
 public:
  RowRuleChecks(const Model& model, const Resource& resource, const std::vector<RowRule>& rules, Findings& findings,
                const Notes& notes, const Control& control);
  // Batches must come in their order.
  void report(const TableBatch& batch, const TableReader& reader);

 private:
  struct Broken {
    Rule* rule;
    std::string complaint;
    Names reads;
    text::Positions rows;
    std::size_t reported = 0;
  };

  Findings& findings_;
  std::vector<Broken> broken_;
};

}  // namespace stipule::datapackage
