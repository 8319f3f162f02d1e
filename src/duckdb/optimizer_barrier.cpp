#include "duckdb/optimizer_barrier.hpp"

#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/planner/operator/logical_extension_operator.hpp>

#include "duckdb/connection.hpp"

namespace stipule::db {
namespace {

class Seal : public duckdb::LogicalExtensionOperator {
 public:
  bool RequireOptimizer() const override { return false; }
  duckdb::vector<duckdb::ColumnBinding> GetColumnBindings() override { return children[0]->GetColumnBindings(); }

  duckdb::PhysicalOperator& CreatePlan(ClientContext& /*context*/, duckdb::PhysicalPlanGenerator& planner) override {
    return planner.CreatePlan(*children[0]);
  }

 protected:
  void ResolveTypes() override { types = children[0]->types; }
};

void refuse_sealed(duckdb::OptimizerExtensionInput& input, Plan& plan) {
  if (dynamic_cast<const Seal*>(plan.get()) != nullptr) {
    Connection::of(input.context).called_back([] { fail(ErrorKind::Ungated, "a plan would be optimised twice"); });
  }
  for (Plan& child : plan->children) refuse_sealed(input, child);
}

}  // namespace

Plan sealed(Plan plan) {
  Plan root = duckdb::make_uniq<Seal>();
  root->children.push_back(std::move(plan));
  root->ResolveOperatorTypes();
  return root;
}

void register_seal(duckdb::ExtensionLoader& loader) {
  duckdb::OptimizerExtension check;
  check.pre_optimize_function = refuse_sealed;
  duckdb::OptimizerExtension::Register(duckdb::DBConfig::GetConfig(loader.GetDatabaseInstance()), check);
}

}  // namespace stipule::db
