#include "engine/policy/access.hpp"

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "contract/values.hpp"
#include "engine/catalog/publish.hpp"
#include "engine/policy/surveyor.hpp"
#include "engine/policy/duckdb_view.hpp"
#include "engine/table/manifest_builder.hpp"
#include "server/gateway_state.hpp"

namespace stipule::engine {
namespace {

using cel::Value;
using contract::Check;
using contract::Contract;

// The operator may name any caller, so for them a contract with no owner is everyone's. A server shows it to no one.
bool is_visible(const Workspace& workspace, const Contract& contract, const std::string& tenant, bool is_served) {
  if (contract.owner ? *contract.owner == tenant : !is_served) return true;
  const std::vector<std::string> audiences = audiences_of(workspace, contract.name);
  return base::contains(audiences, tenant) || base::contains(audiences, kPublic);
}

Value caller_value(const Contract& contract, const cel::Node& input, const Caller& caller, std::int64_t now) {
  const std::string field = input.name.substr(input.name.find('.') + 1);
  if (field == "now") return {now};
  if (field == "clearance") return {caller.clearance};
  const std::map<std::string, CallerValue> own = {
      {"id", caller.id},
      {"tenant", caller.tenant},
      {"purpose", caller.purpose},
      {"tier", caller.tier},
      {"classification", caller.classification},
      {"roles", std::vector<Scalar>(caller.roles.begin(), caller.roles.end())}};
  const bool is_extension = field.starts_with("other.");
  const auto& values = is_extension ? caller.other : own;
  const auto given = values.find(is_extension ? field.substr(field.find('.') + 1) : field);
  if (given == values.end())
    fail_invalid("`{}` reads `{}`, which this caller does not have", contract.name, input.name);
  const cel::ColumnType type = is_extension ? input.column_type : cel::ColumnType::holding(input.type);
  const auto value = contract::fit_declared(given->second, type);
  if (!value)
    fail_invalid("`{}` reads `{}` as {}, and this caller's value is not one", contract.name, input.name, type.name());
  return *value;
}

std::string with_message(const std::string& text, const Check& check) {
  return check.message.empty() ? text : text + ": " + base::printable(check.message);
}

void check_guarantees(const Table& table, const storage::Manifest& manifest, std::int64_t now, Resolution& resolution) {
  const Contract& contract = table.contract();
  std::vector<std::string> recorded;
  for (const std::string& id : manifest.breached) {
    if (manifest.guarantees.contains(id)) recorded.push_back(id);
  }
  if (!recorded.empty()) {
    throw Error(ErrorKind::NotServable,
                fmt::format("`{}` is not servable: {}", contract.name, fmt::join(recorded, ", ")),
                {.contract = contract.name, .rule = recorded[0]});
  }
  for (const Check& check : contract.guarantees) {
    if (guarantee_holds(check, table, manifest, now)) continue;
    if (check.on_fail != contract::OnFail::Annotate) {
      throw Error(ErrorKind::GuaranteeFailed,
                  with_message(fmt::format("`{}` guarantee `{}` does not hold", contract.name, check.id), check),
                  {.contract = contract.name, .rule = check.id});
    }
    resolution.annotations.push_back(check.id);
  }
}

void check_violations(const Contract& contract, const storage::Manifest& manifest, OnReadViolation mode,
                      Resolution& resolution) {
  std::vector<Violation> violations;
  for (const Check& check : contract.asserts) {
    const std::int64_t rows = manifest.failures.at(check.id);
    if (!check.bars_rows() || rows == 0) continue;
    violations.push_back({check.id, rows});
    resolution.excluded[check.id] = rows;
  }
  if (mode == OnReadViolation::Refuse && !violations.empty()) fail_violated(contract.name, "holds", violations);
}

}  // namespace

cel::Facts caller_facts(const Workspace& workspace, const Contract& contract, const Caller& caller, std::int64_t now) {
  return {.input =
              [&, now](const cel::Node& input) {
                return input.name == cel::kSecretInput ? Value{workspace.secret()}
                                                       : caller_value(contract, input, caller, now);
              },
          .call = workspace.caller_of_functions()};
}

std::int64_t now_for(const Caller& caller) { return caller.now ? caller.now->time_since_epoch().count() : base::now(); }

void fail_violated(const std::string& contract, std::string_view verb, const std::vector<Violation>& violations) {
  std::vector<std::string> parts;
  parts.reserve(violations.size());
  for (const Violation& each : violations)
    parts.push_back(fmt::format("{} ({})", each.rule, base::counted(each.rows, "row")));
  throw Error(ErrorKind::Violated,
              fmt::format("`{}` {} rows that break its rules: {}", contract, verb, fmt::join(parts, ", ")),
              {.contract = contract, .violations = violations});
}

ContractPtr visible_contract(const Workspace& workspace, const std::string& name, const Caller& caller) {
  try {
    ContractPtr contract = workspace.find(name);
    if (contract && is_visible(workspace, *contract, caller.tenant, true)) return contract;
  } catch (const Error& error) {
    std::ignore = concealed({ErrorKind::Io, error.what()});
  }
  fail_unknown_contract(name);
}

Description description_of(const Contract& contract) {
  Description description{contract.name, contract.version.text(), contract.description};
  for (const contract::Exposed& column : contract.exposed)
    description.columns.push_back({column.name, column.type.name(), column.type.arrow_name(), column.description});
  return description;
}

bool owns_rows(const Workspace& workspace, const Contract& contract, const std::string& tenant) {
  if (contract.owner != tenant) return false;
  const auto location = location_of(workspace, contract);
  std::set<std::string> owners;
  try {
    for (const ContractPtr& other : workspace.other_contracts()) {
      if (other->sources.size() == 1 && other->owner && location_of(workspace, *other) == location)
        owners.insert(*other->owner);
    }
  } catch (const Error& error) {
    // One that does not load may be another owner's, over the same rows.
    std::ignore = concealed({ErrorKind::Io, error.what()});
    return false;
  }
  return owners == std::set{tenant};
}

Error told_to(const Caller& caller, const Workspace& workspace, const std::string& name, const Error& error) {
  using enum ErrorKind;
  if (error.kind() == UnknownContract) return error;
  const ContractPtr contract = visible_contract(workspace, name, caller);
  if (error.kind() == Violated && !owns_rows(workspace, *contract, caller.tenant))
    return {Violated, fmt::format("`{}` holds rows that break its rules", name), {.contract = name}};
  const bool is_of_caller = std::string_view(error.what()).starts_with(fmt::format("`{}` reads `ctx.", name));
  if (error.is_refusal() || is_of_caller || base::is_any_of(error.kind(), NotWritten, Limit, Cancelled)) return error;
  return concealed({Io, error.what()});
}

ContractPtr admit_caller(const Workspace& workspace, const std::string& name, const Caller& caller, std::int64_t now,
                         bool is_served) {
  ContractPtr contract = workspace.find(name);
  if (!contract || !is_visible(workspace, *contract, caller.tenant, is_served)) fail_unknown_contract(name);
  for (const contract::Source& source : contract->sources) {
    for (const cel::CustomFunction& pin : source.functions) workspace.functions().require(pin);
  }
  const cel::Facts facts = caller_facts(workspace, *contract, caller, now);
  for (const Check& check : contract->decides) {
    if (cel::fold(check.tree, facts)->value.is_true()) continue;
    throw Error(ErrorKind::Denied, with_message(fmt::format("denied by `{}` rule `{}`", name, check.id), check),
                {.contract = name, .rule = check.id});
  }
  return contract;
}

Access open_access(Engine::State& state, const db::Session& session, const std::string& name, const Request& request) {
  return open_access(state, session, name, request, [&](const Table& table) {
    return open_dataset(state, table, request.options.control, Audience::Caller);
  });
}

Access open_access(Engine::State& state, const db::Session& session, const std::string& name, const Request& request,
                   const std::function<Dataset(const Table&)>& open) {
  Access access{.contract = admit_caller(state.workspace, name, request.caller, request.now, request.is_served)};
  const Contract& contract = *access.contract;
  access.resolution = {.contract = contract.name,
                       .version = contract.version.text(),
                       .contract_hash = contract.contract_hash,
                       .compilation_hash = contract.compilation_hash,
                       .decisions = base::pluck(contract.decides, &Check::id)};
  const AsOf& as_of = request.options.as_of;
  const Table table(
      state.workspace, access.contract,
      open_binding(state.workspace, contract, as_of.contains(name) ? std::optional(as_of.at(name)) : std::nullopt));
  // A write may bring both new rows and a new contract after that one was looked up.
  const auto is_replaced = [&] {
    session.check_limits();
    return state.workspace.require(name)->compilation_hash != contract.compilation_hash;
  };
  Dataset dataset;
  try {
    dataset = open(table);
  } catch (const Error&) {
    if (!is_replaced()) throw;
  }
  if (!dataset.snapshot || is_replaced()) return open_access(state, session, name, request, open);
  access.snapshot = dataset.snapshot;
  access.resolution.snapshot_id = dataset.snapshot->iceberg_id();
  access.is_repeatable = !dataset.is_of_host();
  check_guarantees(table, *dataset.manifest, request.now, access.resolution);
  check_violations(contract, *dataset.manifest, request.options.on_violation, access.resolution);

  const cel::Facts of_caller = caller_facts(state.workspace, contract, request.caller, request.now);
  const cel::Facts of_table = table.row_facts();
  const auto input = [&](const cel::Node& node) {
    if (node.name != cel::kSecretInput) return of_caller.input(node);
    return request.for_explaining ? Value{std::string("key")} : of_table.input(node);
  };
  const cel::Facts facts{.input = input, .secret_suffix = table.secret_id(), .call = of_table.call};
  std::vector<const contract::Shape*> shapes;
  for (const contract::Shape& shape : contract.shapes) {
    if (shape.unless && cel::fold(shape.unless, facts)->value.is_true()) continue;
    shapes.push_back(&shape);
    access.resolution.shapes.push_back(shape.id);
  }
  BuiltView built = build_view(session, table, dataset, facts, shapes, request.options.use_stored);
  access.view = std::move(built.view);
  access.masked = std::move(built.masked);
  access.resolution.flags_materialised = built.all_stored;
  const storage::Manifest& manifest = *dataset.manifest;
  access.fingerprint = base::sha256_hex(
      fmt::format("{} {} {} {} {} [{}] {}", contract.compilation_hash, table.secret_id(), manifest.data_hash,
                  manifest.commit_id, manifest.written_at, fmt::join(access.resolution.shapes, " "), access.view.sql));
  for (const contract::Source& source : contract.sources)
    access.is_repeatable =
        access.is_repeatable && std::ranges::all_of(source.functions, &cel::CustomFunction::deterministic);
  return access;
}

}  // namespace stipule::engine
