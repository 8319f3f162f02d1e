// Folded rules to DuckDB SQL. Unless it is asked for, no expression written here can raise an error, so any may run
// on a hidden row.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "cel/expr_tree.hpp"

namespace stipule::cel {

// Values never enter the text: `$n` stands for the nth of these.
struct Constant {
  Type type;
  Value value;
};
using Constants = std::vector<Constant>;

std::string quote_name(std::string_view name);
// The SQL type that a column is stored as, and the one that a caller sees it as.
std::string stored_sql_type(const ColumnType& type);
std::string exposed_sql_type(const ColumnType& type);

// What a custom function's failure does. It may be an error only where no row is hidden from whoever sees it.
enum class OnCallFault : std::uint8_t { Null, FailConcealed, Fail };

// Writes expressions over a table with the alias `t`.
class SqlWriter {
 public:
  // `stored_columns` are those of the table's stored calculations that may be trusted.
  explicit SqlWriter(Constants& constants, std::set<std::string> stored_columns = {})
      : constants_(constants), stored_columns_(std::move(stored_columns)) {}

  // For a column that `t` does not hold as the rule knows it.
  void read_from(const std::string& column, std::string sql) { sources_[column] = std::move(sql); }

  void on_call_fault(OnCallFault effect) { on_call_fault_ = effect; }

  // Of the SQL type that ColumnType::holding gives.
  std::string value(const Tree& tree);
  // For a WHERE clause, where null is as good as false and plain conjuncts reach the scan.
  std::string condition(const Tree& tree);
  // All of them. A custom function is given only the rows that pass those which call none.
  std::string conditions(const std::vector<Tree>& trees);
  // As the type that a contract declares. A value that does not fit it is null.
  std::string exposed(const Tree& tree, const ColumnType& declared);
  std::string constant(const Type& type, const Value& value);

 private:
  [[nodiscard]] std::string stored_value(const Node& column) const;
  std::string joined(const std::vector<Tree>& trees, std::string_view separator);
  std::string comparison(const Node& node);
  std::string membership(const Node& node);
  std::string kernel_call(const Node& node);
  std::string custom_call(const Node& node);
  void add_conjuncts(const Tree& tree, std::vector<Tree>& conjuncts) const;
  std::string macro(std::string_view function, const Node& node);

  Constants& constants_;
  std::set<std::string> stored_columns_;
  std::map<std::string, std::string> sources_;
  OnCallFault on_call_fault_ = OnCallFault::Null;
};

// A stored column as the type that a contract declares for it.
// A null in its place would give wrong totals. The error does not quote the value, which a shape may protect.
constexpr std::string_view kOutOfRange = "a stored value is out of the range of its exposed type, ";
std::string exposed_column(const Field& column, const ColumnType& declared);

}  // namespace stipule::cel
