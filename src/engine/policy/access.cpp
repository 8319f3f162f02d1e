#include "engine/policy/access.hpp"

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "contract/rule_values.hpp"
#include "engine/catalog/publish.hpp"
#include "engine/core.hpp"
#include "engine/policy/duckdb_view.hpp"
#include "engine/policy/lookup_reader.hpp"
#include "engine/policy/redaction.hpp"
#include "engine/table/manifest_builder.hpp"
#include "gate/gated_query.hpp"

namespace stipule::engine {
namespace {

using cel::Value;
using contract::CheckRule;
using contract::Contract;

std::optional<CallerValue> supplied_value(const Caller& caller, const std::string& field) {
  if (field == "id") return caller.id;
  if (field == "tenant") return caller.tenant;
  if (field == "purpose") return caller.purpose;
  if (field == "tier") return caller.tier;
  if (field == "classification") return caller.classification;
  if (field == "roles") return std::vector<Scalar>(caller.roles.begin(), caller.roles.end());
  const auto found = caller.other.find(field.substr(field.find('.') + 1));
  if (!field.starts_with("other.") || found == caller.other.end()) return std::nullopt;
  return found->second;
}

Value caller_value(const Contract& contract, const cel::ExprNode& input, const Caller& caller, std::int64_t now) {
  const std::string field = input.name.substr(input.name.find('.') + 1);
  if (field == "now") return {now};
  if (field == "clearance") return {caller.clearance};
  const bool is_extension = field.starts_with("other.");
  const std::optional<CallerValue> supplied = supplied_value(caller, field);
  // A null stands for a value that the caller's identity provider does not have.
  const bool is_absent = !supplied || *supplied == CallerValue();
  if (is_absent && !input.value.is_null()) return input.value;
  if (!supplied)
    fail_for_caller(ErrorCode::InvalidCaller, "`{}` reads `{}`, which this caller does not have", contract.name,
                    input.name);
  const cel::ColumnType type = is_extension ? input.column_type : cel::ColumnType::for_rule_type(input.type);
  const auto value = contract::to_declared_value(*supplied, type);
  if (!value)
    fail_for_caller(ErrorCode::InvalidCaller, "`{}` reads `{}` as {}, and this caller's value is not one",
                    contract.name, input.name, type.name());
  return *value;
}

std::string with_message(const std::string& text, const CheckRule& check) {
  return check.message.empty() ? text : text + ": " + base::printable(check.message);
}

void check_violations(const Contract& contract, const storage::Manifest& manifest, OnReadViolation mode,
                      Resolution& resolution) {
  std::vector<Violation> violations;
  for (const CheckRule& check : contract.asserts) {
    const std::int64_t rows = manifest.failures.at(check.id);
    if (!check.rejects_rows() || rows == 0) continue;
    violations.push_back({check.id, rows});
    resolution.excluded[check.id] = rows;
  }
  if (mode == OnReadViolation::Refuse && !violations.empty()) fail_violated(contract.name, "holds", violations);
}

// Under `private`, nothing that a caller is told of the contract may depend on its rows.
void withhold_facts_of_rows(const Contract& contract, OnReadViolation mode, Resolution& resolution) {
  if (mode == OnReadViolation::Refuse)
    fail_for_caller(ErrorCode::Refused, "`{}` is private, so a read cannot ask whether any row breaks its rules",
                    contract.name);
  std::erase_if(resolution.annotations, [&](const std::string& id) {
    return (base::find_by(contract.guarantees, &CheckRule::id, id)->tree->reads & cel::kReadsDataset) != 0;
  });
  resolution.flags_materialised = false;
  resolution.snapshot_id.reset();
}

// Gives nothing if the contract was replaced while its table and its lookups were being opened, as by a write that
// brings both new rows and a new contract.
std::optional<OpenTable> open_for_caller(EngineCore& core, const db::Session& session, const std::string& name,
                                         const AccessRequest& request, const TableAnalyzer& analyzer) {
  const Workspace& workspace = core.workspace();
  const AsOf& as_of = request.options.as_of;
  const bool is_current = !as_of.contains(name) && !workspace.as_of().contains(name);
  std::map<std::string, OpenTable>& tables = request.reads->tables;
  const bool is_open = is_current && tables.contains(name);
  const ContractPtr contract = is_open ? tables.at(name).contract : workspace.find(name);
  if (!contract) gate::fail_unknown_contract(name);
  admit_caller(core, workspace, contract, request);
  const auto is_replaced = [&] {
    session.check_limits();
    return !is_open && workspace.require(name)->compilation_hash != contract->compilation_hash;
  };
  try {
    open_lookups(core, workspace, contract, request);
    if (is_open) return tables.at(name);
    const BoundTable table(
        workspace, contract,
        open_binding(workspace, *contract, as_of.contains(name) ? std::optional(as_of.at(name)) : std::nullopt));
    OpenTable open{contract, table, open_dataset(table, analyzer)};
    if (is_replaced()) return std::nullopt;
    if (is_current) tables.emplace(name, open);
    return open;
  } catch (const Error&) {
    if (!is_replaced()) throw;
    return std::nullopt;
  }
}

}  // namespace

bool is_visible(const Workspace& workspace, const Contract& contract, const std::string& tenant, bool is_served) {
  if (contract.owner ? *contract.owner == tenant : !is_served) return true;
  const std::vector<std::string> audiences = audiences_of(workspace, contract);
  return base::contains(audiences, tenant) || base::contains(audiences, kPublic);
}

std::int64_t now_for(const Caller& caller) { return caller.now ? caller.now->time_since_epoch().count() : base::now(); }

void fail_violated(const std::string& contract, std::string_view verb, const std::vector<Violation>& violations) {
  std::vector<std::string> parts;
  parts.reserve(violations.size());
  for (const Violation& each : violations)
    parts.push_back(fmt::format("{} ({})", each.rule, base::pluralize(each.rows, "row")));
  throw caller_error(ErrorCode::Violated,
                     fmt::format("`{}` {} rows that break its rules: {}", contract, verb, fmt::join(parts, ", ")),
                     {.contract = contract, .violations = violations});
}

ContractPtr visible_contract(const Workspace& workspace, const std::string& name, const Caller& caller) {
  try {
    ContractPtr contract = workspace.find(name);
    if (contract && is_visible(workspace, *contract, caller.tenant, true)) return contract;
  } catch (const Error& error) {
    log_withheld(error);
  }
  gate::fail_unknown_contract(name);
}

bool owns_rows(const Workspace& workspace, const Contract& contract, const std::string& tenant) {
  if (contract.owner != tenant) return false;
  const auto location = location_of(workspace, contract);
  try {
    return owners_of_location(workspace, location) == std::set{tenant};
  } catch (const Error& error) {
    // A contract that does not load may be another owner's, over the same rows.
    log_withheld(error);
    return false;
  }
}

cel::EvalContext caller_inputs(EngineCore& core, const Workspace& workspace, const ContractPtr& contract,
                               const AccessRequest& request) {
  const auto input = [&workspace, contract, request](const cel::ExprNode& node) {
    if (node.name != cel::kSecretInput) return caller_value(*contract, node, request.caller, request.now);
    return Value{workspace.secret()};
  };
  const auto lookup = [&core, &workspace, contract, request](const cel::ExprNode& node) {
    return lookup_values(core, workspace, contract, node.name.substr(node.name.find('.') + 1), request);
  };
  return {.input = input, .call = workspace.function_invoker(), .lookup = lookup, .has_sets = true};
}

void admit_caller(EngineCore& core, const Workspace& workspace, const ContractPtr& contract,
                  const AccessRequest& request) {
  const std::string& name = contract->name;
  if (!is_visible(workspace, *contract, request.caller.tenant, request.is_served)) gate::fail_unknown_contract(name);
  for (const cel::CustomFunction& pin : contract->functions()) workspace.functions().require(pin);
  const cel::EvalContext context = caller_inputs(core, workspace, contract, request);
  for (const CheckRule& check : contract->decides) {
    if (cel::fold(check.tree, context)->value.is_true()) continue;
    throw caller_error(ErrorCode::Denied, with_message(fmt::format("denied by `{}` rule `{}`", name, check.id), check),
                       {.contract = name, .rule = check.id});
  }
}

ContractPtr admit_caller(EngineCore& core, const std::string& name, const AccessRequest& request) {
  ContractPtr contract = core.workspace().require(name);
  admit_caller(core, core.workspace(), contract, request);
  return contract;
}

std::vector<std::string> check_guarantees(const OpenTable& open, std::int64_t now) {
  const BoundTable& table = open.table;
  const storage::Manifest& manifest = *open.dataset.manifest;
  const Contract& contract = table.contract();
  std::vector<std::string> recorded;
  for (const std::string& id : manifest.breached) {
    if (base::find_by(contract.guarantees, &CheckRule::id, id) != nullptr) recorded.push_back(id);
  }
  if (!recorded.empty()) {
    throw caller_error(ErrorCode::NotServable,
                       fmt::format("`{}` is not servable: {}", contract.name, fmt::join(recorded, ", ")),
                       {.contract = contract.name, .rule = recorded[0]});
  }
  std::vector<std::string> annotations;
  for (const CheckRule& check : contract.guarantees) {
    if (guarantee_holds(check, table, manifest, now)) continue;
    if (check.on_fail != contract::OnFail::Annotate) {
      throw caller_error(ErrorCode::GuaranteeFailed,
                         with_message(fmt::format("`{}` guarantee `{}` does not hold", contract.name, check.id), check),
                         {.contract = contract.name, .rule = check.id});
    }
    annotations.push_back(check.id);
  }
  return annotations;
}

Access authorise(EngineCore& core, const db::Session& session, const std::string& name, const AccessRequest& request,
                 const TableAnalyzer& analyzer) {
  const QueryReads earlier = *request.reads;
  std::optional<OpenTable> open;
  while (!(open = open_for_caller(core, session, name, request, analyzer))) *request.reads = earlier;
  const Contract& contract = *open->contract;
  Resolution resolution{.contract = contract.name,
                        .version = contract.version.text(),
                        .contract_hash = contract.contract_hash,
                        .compilation_hash = contract.compilation_hash,
                        .decisions = base::pluck(contract.decides, &CheckRule::id),
                        .annotations = check_guarantees(*open, request.now)};
  resolution.snapshot_id = open->dataset.snapshot->format_id();
  cel::EvalContext inputs = with_table_key(caller_inputs(core, core.workspace(), open->contract, request), open->table,
                                           request.for_explaining);
  PolicyPlan plan = plan_policy(open->table, open->dataset, std::move(inputs), request.options.use_stored);
  resolution.shapes = plan.shapes;
  resolution.flags_materialised = plan.is_fully_materialised;
  if (plan.is_private()) {
    withhold_facts_of_rows(contract, request.options.on_violation, resolution);
  } else {
    check_violations(contract, *open->dataset.manifest, request.options.on_violation, resolution);
  }
  return {open->contract, std::move(resolution), std::move(plan)};
}

Access authorise(EngineCore& core, const db::Session& session, const std::string& name, const AccessRequest& request) {
  return authorise(core, session, name, request, duckdb_analyzer(core, request.options.control, ErrorAudience::Caller));
}

CallerView open_caller_view(EngineCore& core, const db::Session& session, const std::string& name,
                            const AccessRequest& request) {
  Access access = authorise(core, session, name, request);
  gate::SecureView view = outline_for_duckdb(access.plan);
  view.set_sql(sql_for_duckdb(session, access.plan));
  return {std::move(access), std::move(view)};
}

}  // namespace stipule::engine
