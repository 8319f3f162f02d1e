// Row rules: CEL checks across the fields of one row.
#pragma once

#include "datapackage/frame/selection.hpp"
#include "datapackage/validate/violations.hpp"
#include "text/piece_table.hpp"

namespace stipule::datapackage {

// Returns the file's rules by table name.
std::map<std::string, std::vector<RowRule>> read_rules_file(const base::Path& path, const PackageModel& model);
// Returns the columns that an expression reads and that are not among `columns`.
Names missing_columns(const std::string& expression, const Names& columns);

// These are true where a rule holds. A row whose result depends on a null is exempt, as it is from a constraint; any
// other error, such as a division by zero, violates the rule. See frame/cel_predicate.cpp.
cel::ExprTree rule_tree(const std::string& rule, const SqlColumns& columns);
RowPredicate rule_predicate(const std::string& rule, const SqlColumns& columns);

struct RunnableRule {
  const RowRule* definition;
  RowPredicate predicate;
  RuleViolations* violations;
};

// Compiles the rules, and reports those that cannot be run.
std::vector<RunnableRule> runnable_rules(const Frame::State& frame, const Resource& resource,
                                         const std::vector<RowRule>& rules, ViolationCollector& collector,
                                         const IssueReporter& reporter, const Control& control);

// The constructor evaluates the rules in SQL. The pass that checks the cells then gives each failing row its line.
class RowRuleChecks {
 public:
  RowRuleChecks(const PackageModel& model, const Resource& resource, const std::vector<RowRule>& rules,
                ViolationCollector& collector, const IssueReporter& reporter, const Control& control);
  // Batches must be passed in order.
  void report(const TableBatch& batch, const TableReader& reader);

 private:
  struct RuleFailures {
    RuleViolations* rule;
    std::string message;
    Names reads;
    text::RowPositions rows;
    std::size_t reported = 0;
  };

  ViolationCollector& collector_;
  std::vector<RuleFailures> failures_;
};

}  // namespace stipule::datapackage
