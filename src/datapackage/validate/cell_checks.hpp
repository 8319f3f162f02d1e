// Checks one column's cells against its field's type and constraints, except those that compare rows.
#pragma once

#include "datapackage/validate/pattern_table.hpp"
#include "datapackage/validate/violations.hpp"

namespace stipule::datapackage {

class CellChecks {
 public:
  // `in_foreign_key` adds the check that a required foreign key column is not null.
  CellChecks(const std::string& table, const TableColumn& column, bool in_foreign_key, ViolationCollector& collector);

  // One thread's results for its batch.
  struct FailedRows {
    std::vector<std::vector<std::uint32_t>> rows;  // The failing rows of each check.
    std::vector<std::uint32_t> undecided;          // The rows in which a check reached a step limit.
    std::optional<ColumnMatcher> pattern;
  };

  // Returns false if no cell could fail a check, so that the column need not be parsed.
  [[nodiscard]] bool is_needed() const;
  void check(const text::ParsedColumn& cells, FailedRows& failures) const;
  void report(const TableBatch& batch, std::size_t column, const FailedRows& failures,
              ViolationCollector& collector) const;

  enum class ConstraintKind : std::uint8_t {
    Required,
    Type,
    Enum,
    Range,
    MinLength,
    MaxLength,
    Pattern,
    BacktrackingPattern,
    JsonSchema
  };
  struct ConstraintCheck {
    ConstraintKind kind;
    RuleViolations* rule;
    std::string message;
    const ValueBound* bound = nullptr;
  };
  [[nodiscard]] const std::vector<ConstraintCheck>& checks() const { return checks_; }

 private:
  void run(const ConstraintCheck& check, const text::ParsedColumn& cells, FailedRows& failures,
           std::vector<std::uint32_t>& failed) const;
  [[nodiscard]] bool is_allowed(const ParsedCell& cell) const;
  [[nodiscard]] RowViolation describe(const ConstraintCheck& check, std::string_view text, bool wants_hint) const;

  const SchemaField& field_;
  std::vector<ConstraintCheck> checks_;
  RuleViolations* size_limit_;
  RuleViolations* step_limit_;
  // Allowed texts, each in the slot that `enum_slot` gives. One that lost its slot to another is only in the field.
  std::vector<std::string_view> enum_slots_;
};

}  // namespace stipule::datapackage
