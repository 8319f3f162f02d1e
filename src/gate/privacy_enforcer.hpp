// What the gate needs of the privacy layer. A view's SQL gives true values and small groups, so no query is planned
// without an enforcer, and none of these calls has a default. They are listed in the order in which they come.
#pragma once

#include "duckdb/result/result.hpp"
#include "gate/leaf.hpp"

namespace stipule::gate {

// Gives an expression for the column of a view at this position. The hidden columns follow the visible ones.
using ColumnReference = std::function<ExpressionPtr(std::size_t position)>;

// Each query has one of its own.
class PrivacyEnforcer {
 public:
  PrivacyEnforcer() = default;
  PrivacyEnforcer(const PrivacyEnforcer&) = delete;
  PrivacyEnforcer& operator=(const PrivacyEnforcer&) = delete;
  virtual ~PrivacyEnforcer() = default;

  // Adds bounding, suppression and aggregate noise to the bound plan, before it is optimised, or throws to refuse it.
  // It may change the planner's types, and add columns after the caller's.
  virtual void rewrite_plan(const QueryViews& views, duckdb::Planner& planner) = 0;
  // A view's column with any row noise. The splice reads every column through this, for the caller's filters too.
  virtual ExpressionPtr with_row_noise(const std::string& contract, const SecureView& view, std::size_t column,
                                       const ColumnReference& read) = 0;
  // Called once nothing will change the plan.
  virtual void allocate_epsilon(LogicalOperator& plan) = 0;
  // The rows that may leave, with only their first `columns`.
  virtual ChunkSource suppress_result(ChunkSource rows, idx_t columns) = 0;

  // As in GatedQuery.
  [[nodiscard]] virtual LossByBudget charges() const = 0;
  [[nodiscard]] virtual std::vector<NoiseInterval> intervals() const = 0;
};

}  // namespace stipule::gate
