// Rules to Spark SQL, with the meaning that cel/sql.hpp gives them in DuckDB. No expression can raise an error, so
// any may run on a hidden row.
#pragma once

#include <map>
#include <set>

#include "cel/evaluate.hpp"
#include "contract/contract.hpp"
#include "spark/sql_literals.hpp"

namespace stipule::spark {

// Writes expressions over a table with the alias `t`. An input that was not folded becomes a named parameter.
class Writer {
 public:
  // `stored_columns` are those of the table's stored calculations that may be trusted.
  // Without `knows_types`, somebody else makes `t`.
  explicit Writer(std::set<std::string> stored_columns = {}, bool knows_types = true)
      : stored_columns_(std::move(stored_columns)), knows_types_(knows_types) {}

  // For a column that `t` does not hold as it is stored.
  void read_from(const std::string& column, std::string sql) { sources_[column] = std::move(sql); }

  std::string column(const cel::Field& field);
  // Of the type that `held_type` gives.
  std::string value(const cel::Tree& tree);
  // For where null is as good as false, so that plain conjuncts reach the scan.
  std::string condition(const cel::Tree& tree);

 protected:
  std::string stored_value(const cel::Node& node);
  [[nodiscard]] const cel::Schema& reads() const { return reads_; }

 private:
  Names values(const std::vector<cel::Tree>& trees);
  std::string comparison(const cel::Node& node);
  std::string membership(const cel::Node& node);
  std::string macro(const cel::Node& node);

  std::set<std::string> stored_columns_;
  bool knows_types_;
  std::map<std::string, std::string> sources_;
  cel::Schema reads_;
};

// Writes a contract's rules, and names the one that Spark cannot enforce.
class RuleWriter : public Writer {
 public:
  // With no facts, nothing is folded.
  RuleWriter(const contract::Contract& contract, std::optional<cel::Facts> facts,
             std::set<std::string> stored_columns = {})
      : Writer(std::move(stored_columns), facts.has_value()), contract_(contract), facts_(std::move(facts)) {}

  [[nodiscard]] cel::Tree folded(const cel::Tree& tree) const { return facts_ ? cel::fold(tree, *facts_) : tree; }
  std::string holds(const std::string& id, const cel::Tree& tree);
  // How many rows fail it.
  std::string failures(const contract::Check& check);
  // The list of a view's SELECT.
  Names exposed_columns();
  // The columns that have been named so far, with the whole of any struct.
  [[nodiscard]] cel::Schema columns_read() const;

 private:
  const contract::Contract& contract_;
  std::optional<cel::Facts> facts_;
};

template <class Work>
auto about_rule(const contract::Contract& contract, const std::string& id, const Work& work) {
  return about(fmt::format("`{}` rule `{}`", contract.name, id), {.contract = contract.name, .rule = id}, work);
}

template <class Work>
auto about_contract(const contract::Contract& contract, const Work& work) {
  return about(fmt::format("`{}`", contract.name), {.contract = contract.name}, work);
}

// Throws for a shape that works on a whole query, since Spark's plan is out of the engine's sight.
const cel::Tree& sample_of(const contract::Contract& contract, const contract::Shape& shape);

}  // namespace stipule::spark
