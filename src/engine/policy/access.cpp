#include "engine/policy/access.hpp"

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "contract/rule_values.hpp"
#include "engine/catalog/publish.hpp"
#include "engine/core.hpp"
#include "engine/policy/duckdb_view.hpp"
#include "engine/policy/redaction.hpp"
#include "engine/table/manifest_builder.hpp"
#include "gate/gated_query.hpp"

namespace stipule::engine {
namespace {

using cel::Value;
using contract::CheckRule;
using contract::Contract;

// The operator may name any caller, so a contract with no owner is visible to all of theirs. A server shows it to no
// one.
bool is_visible(const Workspace& workspace, const Contract& contract, const std::string& tenant, bool is_served) {
  if (contract.owner ? *contract.owner == tenant : !is_served) return true;
  const std::vector<std::string> audiences = audiences_of(workspace, contract.name);
  return base::contains(audiences, tenant) || base::contains(audiences, kPublic);
}

Value caller_value(const Contract& contract, const cel::ExprNode& input, const Caller& caller, std::int64_t now) {
  const std::string field = input.name.substr(input.name.find('.') + 1);
  if (field == "now") return {now};
  if (field == "clearance") return {caller.clearance};
  const std::map<std::string, CallerValue> built_in = {
      {"id", caller.id},
      {"tenant", caller.tenant},
      {"purpose", caller.purpose},
      {"tier", caller.tier},
      {"classification", caller.classification},
      {"roles", std::vector<Scalar>(caller.roles.begin(), caller.roles.end())}};
  const bool is_extension = field.starts_with("other.");
  const auto& values = is_extension ? caller.other : built_in;
  const auto supplied = values.find(is_extension ? field.substr(field.find('.') + 1) : field);
  if (supplied == values.end())
    fail_for_caller(ErrorCode::InvalidCaller, "`{}` reads `{}`, which this caller does not have", contract.name,
                    input.name);
  const cel::ColumnType type = is_extension ? input.column_type : cel::ColumnType::for_rule_type(input.type);
  const auto value = contract::to_declared_value(supplied->second, type);
  if (!value)
    fail_for_caller(ErrorCode::InvalidCaller, "`{}` reads `{}` as {}, and this caller's value is not one",
                    contract.name, input.name, type.name());
  return *value;
}

std::string with_message(const std::string& text, const CheckRule& check) {
  return check.message.empty() ? text : text + ": " + base::printable(check.message);
}

void check_guarantees(const BoundTable& table, const storage::Manifest& manifest, std::int64_t now,
                      Resolution& resolution) {
  const Contract& contract = table.contract();
  std::vector<std::string> recorded;
  for (const std::string& id : manifest.breached) {
    if (manifest.guarantees.contains(id)) recorded.push_back(id);
  }
  if (!recorded.empty()) {
    throw caller_error(ErrorCode::NotServable,
                       fmt::format("`{}` is not servable: {}", contract.name, fmt::join(recorded, ", ")),
                       {.contract = contract.name, .rule = recorded[0]});
  }
  for (const CheckRule& check : contract.guarantees) {
    if (guarantee_holds(check, table, manifest, now)) continue;
    if (check.on_fail != contract::OnFail::Annotate) {
      throw caller_error(ErrorCode::GuaranteeFailed,
                         with_message(fmt::format("`{}` guarantee `{}` does not hold", contract.name, check.id), check),
                         {.contract = contract.name, .rule = check.id});
    }
    resolution.annotations.push_back(check.id);
  }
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

// The result refers to the arguments.
cel::EvalContext caller_context(const Workspace& workspace, const Contract& contract, const Caller& caller,
                                std::int64_t now) {
  return {.input =
              [&, now](const cel::ExprNode& input) {
                return input.name == cel::kSecretInput ? Value{workspace.secret()}
                                                       : caller_value(contract, input, caller, now);
              },
          .call = workspace.function_invoker()};
}

// The values that a view's rules are folded with: the caller's, and the table's pseudonym key.
cel::EvalContext view_inputs(const Workspace& workspace, const BoundTable& table, const AccessRequest& request) {
  const cel::EvalContext table_context = table.row_context();
  const auto lookup = [caller_values = caller_context(workspace, table.contract(), request.caller, request.now),
                       table_context, for_explaining = request.for_explaining](const cel::ExprNode& node) {
    if (node.name != cel::kSecretInput) return caller_values.input(node);
    return for_explaining ? Value{std::string("key")} : table_context.input(node);
  };
  return {.input = lookup, .secret_suffix = table.secret_id(), .call = table_context.call};
}

}  // namespace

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

Description description_of(const Contract& contract) {
  Description description{contract.name, contract.version.text(), contract.description};
  for (const contract::ExposedColumn& column : contract.exposed)
    description.columns.push_back({column.name, column.type.name(), column.type.arrow_name(), column.description});
  return description;
}

bool RowOwnership::check(const Contract& contract, const std::string& tenant) {
  if (contract.owner != tenant) return false;
  const auto location = location_of(*workspace_, contract);
  try {
    if (!contracts_) contracts_ = workspace_->other_contracts();
    return owners_of_location(*workspace_, location, *contracts_) == std::set{tenant};
  } catch (const Error& error) {
    // A contract that does not load may be another owner's, over the same rows.
    log_withheld(error);
    return false;
  }
}

bool owns_rows(const Workspace& workspace, const Contract& contract, const std::string& tenant) {
  return RowOwnership(workspace).check(contract, tenant);
}

ContractPtr admit_caller(const Workspace& workspace, const std::string& name, const Caller& caller, std::int64_t now,
                         bool is_served) {
  ContractPtr contract = workspace.find(name);
  if (!contract || !is_visible(workspace, *contract, caller.tenant, is_served)) gate::fail_unknown_contract(name);
  for (const contract::Source& source : contract->sources) {
    for (const cel::CustomFunction& pin : source.functions) workspace.functions().require(pin);
  }
  const cel::EvalContext context = caller_context(workspace, *contract, caller, now);
  for (const CheckRule& check : contract->decides) {
    if (cel::fold(check.tree, context)->value.is_true()) continue;
    throw caller_error(ErrorCode::Denied, with_message(fmt::format("denied by `{}` rule `{}`", name, check.id), check),
                       {.contract = name, .rule = check.id});
  }
  return contract;
}

Access authorise(const Workspace& workspace, const db::Session& session, const std::string& name,
                 const AccessRequest& request, const TableAnalyzer& analyzer) {
  const ContractPtr admitted = admit_caller(workspace, name, request.caller, request.now, request.is_served);
  const Contract& contract = *admitted;
  const AsOf& as_of = request.options.as_of;
  const BoundTable table(
      workspace, admitted,
      open_binding(workspace, contract, as_of.contains(name) ? std::optional(as_of.at(name)) : std::nullopt));
  // A write may bring both new rows and a new contract after this contract was looked up.
  const auto is_replaced = [&] {
    session.check_limits();
    return workspace.require(name)->compilation_hash != contract.compilation_hash;
  };
  Dataset dataset;
  try {
    dataset = open_dataset(table, analyzer);
  } catch (const Error&) {
    if (!is_replaced()) throw;
  }
  if (!dataset.snapshot || is_replaced()) return authorise(workspace, session, name, request, analyzer);
  Resolution resolution{.contract = contract.name,
                        .version = contract.version.text(),
                        .contract_hash = contract.contract_hash,
                        .compilation_hash = contract.compilation_hash,
                        .decisions = base::pluck(contract.decides, &CheckRule::id)};
  resolution.snapshot_id = dataset.snapshot->iceberg_id();
  check_guarantees(table, *dataset.manifest, request.now, resolution);
  check_violations(contract, *dataset.manifest, request.options.on_violation, resolution);

  PolicyPlan plan = plan_policy(table, dataset, view_inputs(workspace, table, request), request.options.use_stored);
  resolution.shapes = plan.shapes;
  resolution.flags_materialised = plan.is_fully_materialised;
  return {admitted, std::move(resolution), std::move(plan)};
}

CallerView open_caller_view(EngineCore& core, const db::Session& session, const std::string& name,
                            const AccessRequest& request) {
  Access access = authorise(core.workspace(), session, name, request,
                            duckdb_analyzer(core, request.options.control, ErrorAudience::Caller));
  const PolicyPlan& plan = access.plan;
  RenderedView rendered = render_for_duckdb(session, plan);
  const storage::Manifest& manifest = *plan.dataset.manifest;
  std::string fingerprint = base::sha256_hex(fmt::format(
      "{} {} {} {} {} [{}] {}", access.contract->compilation_hash, plan.table.secret_id(), manifest.data_hash,
      manifest.commit_id, manifest.written_at, fmt::join(plan.shapes, " "), rendered.view.sql));
  const auto is_deterministic = [](const contract::Source& source) {
    return std::ranges::all_of(source.functions, &cel::CustomFunction::deterministic);
  };
  const bool is_repeatable =
      !plan.dataset.is_host_table() && std::ranges::all_of(access.contract->sources, is_deterministic);
  return {std::move(access), std::move(rendered.view), std::move(rendered.masked), std::move(fingerprint),
          is_repeatable};
}

}  // namespace stipule::engine
