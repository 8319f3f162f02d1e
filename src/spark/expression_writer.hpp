// Rules to Spark SQL, with the meaning that cel/sql.hpp gives them in DuckDB. No expression can raise an error, so
// any may run on a hidden row.
#pragma once

#include <map>
#include <set>

#include "cel/evaluate.hpp"
#include "contract/contract.hpp"
#include "engine/policy/policy_plan.hpp"
#include "engine/sql_fragments.hpp"
#include "spark/sql_literals.hpp"

namespace stipule::spark {

// Writes expressions over a table with the alias `t`. An input that was not folded becomes a named parameter.
class ExpressionWriter {
 public:
  // `stored_columns` are those of the table's stored calculations that may be trusted. Without `knows_types`, the host
  // program makes `t`, so its column types are not known.
  explicit ExpressionWriter(std::set<std::string> stored_columns = {}, bool knows_types = true)
      : stored_columns_(std::move(stored_columns)), knows_types_(knows_types) {}

  // Gives the SQL for a column that `t` does not hold as it is stored.
  void read_from(const std::string& column, std::string sql) { sources_[column] = std::move(sql); }

  std::string column(const cel::Field& field);
  // An expression of the type that `rule_value_type` gives.
  std::string value(const cel::ExprTree& tree);
  // A predicate for where null is as good as false, so that plain conjuncts reach the scan.
  std::string condition(const cel::ExprTree& tree);

  // The tree's value as a column type. A computed value that does not fit it is null.
  std::string converted(const cel::ExprTree& tree, const cel::ColumnType& declared, cel::ValueForm form);
  // The columns that have been named so far.
  [[nodiscard]] const cel::Schema& columns_read() const { return reads_; }

 private:
  std::string stored_value(const cel::ExprNode& node);
  StringList values(const std::vector<cel::ExprTree>& trees);
  std::string comparison(const cel::ExprNode& node);
  std::string membership(const cel::ExprNode& node);
  std::string macro(const cel::ExprNode& node);

  std::set<std::string> stored_columns_;
  bool knows_types_;
  std::map<std::string, std::string> sources_;
  cel::Schema reads_;
};

// Writes a contract's rules, and names the one that Spark cannot enforce.
class RuleWriter : public ExpressionWriter {
 public:
  // With no context, nothing is folded.
  RuleWriter(const contract::Contract& contract, std::optional<cel::EvalContext> context,
             std::set<std::string> stored_columns = {})
      : ExpressionWriter(std::move(stored_columns), context.has_value()),
        contract_(contract),
        context_(std::move(context)) {}

  [[nodiscard]] cel::ExprTree folded(const cel::ExprTree& tree) const {
    return context_ ? cel::fold(tree, *context_) : tree;
  }
  std::string holds(const std::string& id, const cel::ExprTree& tree);
  // An aggregate that counts the rows that fail the check.
  std::string failures(const contract::CheckRule& check);
  // The list of a view's SELECT.
  std::vector<engine::SqlProjection> project(const engine::ProjectColumns& step);

 private:
  const contract::Contract& contract_;
  std::optional<cel::EvalContext> context_;
};

inline std::string rule_label(const contract::Contract& contract, const std::string& id) {
  return fmt::format("`{}` rule `{}`", contract.name, id);
}

template <class Work>
auto with_rule_context(const contract::Contract& contract, const std::string& id, const Work& work) {
  return with_refusal_context(rule_label(contract, id), {.contract = contract.name, .rule = id}, work);
}

template <class Work>
auto with_contract_context(const contract::Contract& contract, const Work& work) {
  return with_refusal_context(fmt::format("`{}`", contract.name), {.contract = contract.name}, work);
}

// These steps work on the whole of a query, and Spark's plan is out of the engine's sight.
[[noreturn]] void refuse_step(const contract::Contract& contract, const engine::SuppressGroups& step);
[[noreturn]] void refuse_step(const contract::Contract& contract, const engine::AddNoise& step);
[[noreturn]] void refuse_step(const contract::Contract& contract, const engine::ProtectEntities& step);

}  // namespace stipule::spark
