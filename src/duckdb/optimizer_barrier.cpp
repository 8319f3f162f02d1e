#include "duckdb/optimizer_barrier.hpp"

#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/planner/operator/logical_extension_operator.hpp>

#include "duckdb/connection.hpp"

namespace stipule::db {
namespace {

class OptimizerBarrier : public duckdb::LogicalExtensionOperator {
 public:
  bool RequireOptimizer() const override { return false; }
  duckdb::vector<duckdb::ColumnBinding> GetColumnBindings() override { return children[0]->GetColumnBindings(); }

  duckdb::PhysicalOperator& CreatePlan(ClientContext& /*context*/, duckdb::PhysicalPlanGenerator& planner) override {
    return planner.CreatePlan(*children[0]);
  }

 protected:
  void ResolveTypes() override { types = children[0]->types; }
};

void refuse_second_pass(duckdb::OptimizerExtensionInput& input, Plan& plan) {
  if (dynamic_cast<const OptimizerBarrier*>(plan.get()) != nullptr) {
    Connection::of(input.context).in_callback([] { fail(ErrorCode::Ungated, "a plan would be optimised twice"); });
  }
  for (Plan& child : plan->children) refuse_second_pass(input, child);
}

}  // namespace

Plan with_optimizer_barrier(Plan plan) {
  Plan root = duckdb::make_uniq<OptimizerBarrier>();
  root->children.push_back(std::move(plan));
  root->ResolveOperatorTypes();
  return root;
}

void register_optimizer_barrier(duckdb::ExtensionLoader& loader) {
  duckdb::OptimizerExtension check;
  check.pre_optimize_function = refuse_second_pass;
  duckdb::OptimizerExtension::Register(duckdb::DBConfig::GetConfig(loader.GetDatabaseInstance()), check);
}

}  // namespace stipule::db
