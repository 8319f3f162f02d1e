#include "privacy/enforcer.hpp"

#include "privacy/barriers.hpp"
#include "privacy/contribution_bounding.hpp"
#include "privacy/differencing.hpp"
#include "privacy/group_keys.hpp"
#include "privacy/plan_rewriter.hpp"

namespace stipule::privacy {
namespace {

class ShapeEnforcer final : public gate::PrivacyEnforcer {
 public:
  explicit ShapeEnforcer(Connection& connection) : connection_(connection), releases_(connection) {}

  void rewrite_plan(const gate::QueryViews& views, duckdb::Planner& planner) override {
    threshold_ = apply_privacy_rules(connection_, views, planner, releases_);
  }

  ExpressionPtr with_row_noise(const std::string& contract, const gate::SecureView& view, std::size_t column,
                               const gate::ColumnReference& read) override {
    return releases_.with_row_noise(contract, view, column, read);
  }

  void allocate_epsilon(LogicalOperator& plan) override { releases_.allocate_epsilon(plan); }

  ChunkSource suppress_result(ChunkSource rows, idx_t columns) override {
    return suppress_small_result(connection_, std::move(rows), threshold_, columns);
  }

  [[nodiscard]] gate::LossByBudget charges() const override { return releases_.charges(); }
  [[nodiscard]] std::vector<NoiseInterval> intervals() const override { return releases_.intervals(); }

 private:
  Connection& connection_;
  Releases releases_;
  ResultThreshold threshold_;
};

}  // namespace

std::shared_ptr<Database> open_gated_database(const EngineOptions& options, const base::Path& spill_folder,
                                              SqlDialect dialect) {
  return open_database(options, spill_folder,
                       {gate::register_gate, register_barrier_functions, register_noise_functions,
                        register_group_key_functions, register_contribution_functions, register_differencing_functions},
                       dialect);
}

std::unique_ptr<gate::PrivacyEnforcer> make_enforcer(Connection& connection) {
  return std::make_unique<ShapeEnforcer>(connection);
}

}  // namespace stipule::privacy
