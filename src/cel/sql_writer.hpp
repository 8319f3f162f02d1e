// Code generation, from folded rules to DuckDB SQL. Unless OnCallError asks for it, no expression written here can
// raise an error, so any may run on a hidden row.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "cel/expr_tree.hpp"
#include "cel/sql_types.hpp"

namespace stipule::cel {

// A bound parameter. Values never enter the SQL text: `$n` stands for the nth Constant.
struct Constant {
  Type type;
  Value value;
  std::shared_ptr<const ValueSet> set;  // For `stipule_in_set`. The value is then the set's id.
};
using Constants = std::vector<Constant>;

// What a custom function's failure does. It may raise an error only if no row is hidden from whoever sees that error.
enum class OnCallError : std::uint8_t { Null, FailRedacted, Fail };

// Writes expressions over a table with the alias `t`.
class SqlWriter {
 public:
  // `stored_columns` names the table's stored calculations that may be trusted.
  explicit SqlWriter(Constants& constants, std::set<std::string> stored_columns = {})
      : constants_(constants), stored_columns_(std::move(stored_columns)) {}

  // Reads `column` through `sql`, where `t` does not hold it with the name and type that the rule expects.
  void read_from(const std::string& column, std::string sql) { sources_[column] = std::move(sql); }

  void set_on_call_error(OnCallError effect) { on_call_error_ = effect; }

  // The tree's value, in the SQL type of ColumnType::for_rule_type.
  std::string value(const ExprTree& tree);
  // The tree as a WHERE predicate, in which null acts as false and simple conjuncts can be pushed into the scan.
  std::string condition(const ExprTree& tree);
  // The conjunction of the trees. A custom function sees only the rows that pass the conjuncts which call none.
  std::string conditions(const std::vector<ExprTree>& trees);
  // The tree's value, as the type that a contract declares. A value that does not fit that type is null.
  std::string converted(const ExprTree& tree, const ColumnType& declared, ValueForm form = ValueForm::Exposed);
  std::string constant(const Type& type, const Value& value);

 private:
  std::string stored_value(const ExprNode& node);
  std::string stored_constant(const Value& value, const ExprNode& beside);
  std::string joined(const std::vector<ExprTree>& trees, std::string_view separator);
  std::string comparison(const ExprNode& node);
  std::string membership(const ExprNode& node);
  std::string kernel_call(const ExprNode& node);
  std::string custom_call(const ExprNode& node);
  void add_conjuncts(const ExprTree& tree, std::vector<ExprTree>& conjuncts) const;
  std::string macro(std::string_view function, const ExprNode& node);

  Constants& constants_;
  std::set<std::string> stored_columns_;
  std::map<std::string, std::string> sources_;
  OnCallError on_call_error_ = OnCallError::Null;
};

// A stored column as the type that a contract declares.
std::string exposed_column(const Field& column, const ColumnType& declared, ValueForm form = ValueForm::Exposed);

}  // namespace stipule::cel
