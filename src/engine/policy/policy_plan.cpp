#include "engine/policy/policy_plan.hpp"

#include "base/fail.hpp"
#include "engine/policy/stored_order.hpp"

namespace stipule::engine {
namespace {

PolicyStep shape_step(const std::string& id, const contract::SampleShape& sampling) {
  return SampleFilter{id, sampling.filter};
}

PolicyStep shape_step(const std::string& id, const contract::SuppressShape& suppression) {
  return SuppressGroups{id, suppression};
}

PolicyStep shape_step(const std::string& id, const contract::NoiseShape& noise) { return AddNoise{id, noise}; }

PolicyStep shape_step(const std::string& id, const contract::PrivateShape& shape) {
  return ProtectEntities{id, &shape};
}

void add_file_trust(PolicyPlan& plan, bool use_stored) {
  const std::map<std::string, cel::ExprTree> stored_columns = plan.table.stored_columns();
  const std::vector<storage::DataFile>& files = plan.dataset.snapshot->files();
  plan.is_fully_materialised = use_stored;
  plan.trusts.emplace_back();
  for (std::size_t i = 0; i < files.size(); ++i) {
    PolicyPlan::FileTrust trust{.is_trusted = use_stored && plan.dataset.is_intact(i)};
    if (i > 0 && trust.is_trusted == plan.trusts[plan.trust_of_file.back()].is_trusted &&
        files[i].calculations == files[i - 1].calculations) {
      plan.trust_of_file.push_back(plan.trust_of_file.back());
      continue;
    }
    for (const std::string& name : files[i].calculations.names()) {
      if (trust.is_trusted && stored_columns.contains(name)) trust.stored_columns.insert(name);
    }
    if (!trust.is_trusted || trust.stored_columns.size() != stored_columns.size()) plan.is_fully_materialised = false;
    plan.trust_of_file.push_back(std::ranges::find(plan.trusts, trust) - plan.trusts.begin());
    if (plan.trust_of_file.back() == plan.trusts.size()) plan.trusts.push_back(std::move(trust));
  }
}

}  // namespace

bool PolicyPlan::is_private() const {
  return std::ranges::any_of(steps,
                             [](const PolicyStep& step) { return std::holds_alternative<ProtectEntities>(step); });
}

UnboundPolicy policy_of(const contract::Contract& contract) {
  using Subject = UnboundPolicy::Precondition::Subject;
  if (contract.exposed.empty()) fail_state("`{}` exposes no columns", contract.name);
  UnboundPolicy policy;
  for (const contract::CheckRule& check : contract.decides)
    policy.preconditions.push_back({Subject::Caller, check.id, check.tree});
  for (const contract::CheckRule& check : contract.guarantees) {
    if (check.on_fail != contract::OnFail::Annotate)
      policy.preconditions.push_back({Subject::Data, check.id, check.tree});
  }
  for (const contract::CheckRule& check : contract.admits) policy.steps.push_back({AdmitFilter{check.id, check.tree}});
  for (const contract::Shape& shape : contract.shapes) {
    const auto to_step = [&](const auto& kind) { return shape_step(shape.id, kind); };
    policy.steps.push_back({std::visit(to_step, shape.kind), shape.unless, shape.id});
  }
  for (const contract::CheckRule& check : contract.asserts) {
    if (check.rejects_rows()) policy.steps.push_back({AssertFilter{check.id, check.tree}});
  }
  policy.steps.push_back({ProjectColumns{contract.exposed}});
  return policy;
}

cel::EvalContext with_table_key(cel::EvalContext inputs, const BoundTable& table, bool is_only_shown) {
  inputs.input = [caller_value = inputs.input, key = table.row_context().input,
                  is_only_shown](const cel::ExprNode& node) {
    if (node.name != cel::kSecretInput) return caller_value(node);
    return is_only_shown ? cel::Value{std::string("key")} : key(node);
  };
  inputs.secret_suffix = table.secret_id();
  return inputs;
}

PolicyPlan plan_scan(BoundTable table, Dataset dataset, cel::EvalContext inputs, bool use_stored) {
  PolicyPlan plan{std::move(table), std::move(dataset), std::move(inputs)};
  add_file_trust(plan, use_stored);
  return plan;
}

PolicyPlan plan_policy(BoundTable table, Dataset dataset, cel::EvalContext inputs, bool use_stored) {
  PolicyPlan plan = plan_scan(std::move(table), std::move(dataset), std::move(inputs), use_stored);
  UnboundPolicy policy = policy_of(plan.table.contract());
  for (UnboundPolicy::ConditionalStep& each : policy.steps) {
    if (each.unless && cel::fold(each.unless, plan.inputs)->value.is_true()) continue;
    if (!each.shape.empty()) plan.shapes.push_back(each.shape);
    plan.steps.push_back(std::move(each.step));
  }
  // A private aggregate is the same in whatever order its rows come.
  if (!plan.is_private() && stored_order_leaks(plan)) plan.steps.emplace_back(HideStoredOrder());
  return plan;
}

}  // namespace stipule::engine
