// The rules that one column's cells are held to, each cell alone.
#pragma once

#include "datapackage/validate/pattern_cache.hpp"
#include "datapackage/validate/violations.hpp"

namespace stipule::datapackage {

class CellChecks {
 public:
  // `in_foreign_key` adds the rule that such a field, if it is required, is not null.
  CellChecks(const std::string& table, const TableColumn& column, bool in_foreign_key, Findings& findings);

  // What one thread has found in its batch.
  struct Faults {
    std::vector<std::vector<std::uint32_t>> rows;  // For each rule.
    std::vector<std::uint32_t> undecided;          // The rows in which a check reached a step limit.
    std::optional<ShapeMatcher> pattern;
  };

  // False if no cell could break any rule, so that the column need not be read.
  [[nodiscard]] bool is_needed() const;
  void check(const text::Column& cells, Faults& faults) const;
  void report(const TableBatch& batch, std::size_t column, const Faults& faults, Findings& findings) const;

  enum class Test : std::uint8_t {
    Required,
    Type,
    Allowed,
    Bound,
    MinLength,
    MaxLength,
    Pattern,
    BacktrackingPattern,
    JsonSchema
  };
  struct Check {
    Test test;
    Rule* rule;
    std::string complaint;
    const Bound* bound = nullptr;
  };
  [[nodiscard]] const std::vector<Check>& checks() const { return checks_; }

 private:
  void run(const Check& check, const text::Column& cells, Faults& faults, std::vector<std::uint32_t>& failed) const;
  [[nodiscard]] bool is_allowed(const Typed& cell) const;
  [[nodiscard]] Finding describe(const Check& check, std::string_view text, bool wants_hint) const;

  const Field& field_;
  std::vector<Check> checks_;
  Rule* past_limit_;
  Rule* out_of_steps_;
  std::vector<std::string_view> few_allowed_;
};

}  // namespace stipule::datapackage
