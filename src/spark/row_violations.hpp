// Which rules each row of a table breaks, as a write that sets rows aside finds them.
#pragma once

#include "spark/expression_writer.hpp"
#include "spark/key_sql.hpp"

namespace stipule::spark {

class ViolationQuery {
 public:
  // The query starts with a test for each assert that bars rows.
  ViolationQuery(const contract::Contract& contract, RuleWriter& sql);

  // `others` are the rows that a foreign key refers to, or for any other key the stored rows, if they count.
  void add(const contract::KeyConstraint& key, const std::function<std::optional<KeySource>()>& others);
  // Makes both `passing` and `set_aside` evaluate a test that is true of every row, or else raises an error.
  void require(const std::string& test) { tests_.emplace_back("", test); }

  // Each is a query of these columns of `table`. The last two also give `_violations`.
  [[nodiscard]] std::string passing(const StringList& columns, const std::string& table) const;
  [[nodiscard]] std::string set_aside(const StringList& columns, const std::string& table) const;
  [[nodiscard]] std::string all(const StringList& columns, const std::string& table) const;

 private:
  [[nodiscard]] std::string flagged(const StringList& columns, const std::string& table) const;
  [[nodiscard]] StringList flags() const;

  const contract::Contract& contract_;
  RuleWriter& sql_;
  std::vector<std::pair<std::string, std::string>> tests_;  // Each rule's id, and what is true of a row that keeps it.
  std::string joins_;
};

}  // namespace stipule::spark
