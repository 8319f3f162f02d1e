#include "engine/policy/lookup_reader.hpp"

#include "base/strings.hpp"
#include "contract/lookups.hpp"
#include "duckdb/functions/value_sets.hpp"
#include "engine/audit/audit_log.hpp"
#include "engine/core.hpp"
#include "engine/policy/duckdb_view.hpp"
#include "engine/policy/view_key.hpp"

namespace stipule::engine {
namespace {

using contract::Contract;
using contract::Lookup;

// Longer chains of lookups are refused, and with them a cycle that two registrations at once have let through.
constexpr std::size_t kDeepestLookup = 16;

bool reads_column(const cel::ExprTree& tree, const std::string& column) {
  bool found = false;
  if (tree)
    cel::walk(tree, [&](const cel::ExprTree& node) {
      found = found || (node->op == cel::ExprOp::Column && node->name == column);
    });
  return found;
}

// Keeps the steps of the caller's own view that choose rows.
struct VisibleRows {
  const contract::LookupQuery& query;
  std::vector<PolicyStep> filters;

  void add(const AdmitFilter& step) { filters.emplace_back(step); }
  void add(const SampleFilter& step) { filters.emplace_back(step); }
  void add(const AssertFilter& step) { filters.emplace_back(step); }
  [[noreturn]] static void add(const SuppressGroups& step) {
    fail_state("this caller gets its rows only in groups, under the rule `{}`", step.rule);
  }
  [[noreturn]] static void add(const ProtectEntities& step) {
    fail_state("this caller gets only noisy aggregates of its rows, under the rule `{}`", step.rule);
  }
  void add(const AddNoise& step) const {
    if (reads_column(query.value, step.noise.column) || reads_column(query.where, step.noise.column))
      fail_state("this caller gets `{}` only with noise, under the rule `{}`", step.noise.column, step.rule);
  }
  // A lookup reads stored values, and gives them in no order.
  void add(const ProjectColumns& /*step*/) const {}
  void add(const HideStoredOrder& /*step*/) const {}
};

class LookupReader {
 public:
  LookupReader(EngineCore& core, const Workspace& workspace, const ContractPtr& contract, const Lookup& lookup,
               const AccessRequest& request)
      : core_(core),
        workspace_(workspace),
        home_(workspace.home_of(lookup.from.value)),
        contract_(contract),
        lookup_(lookup),
        request_(request) {}

  // The caller need not know of the other contract, so only the operator is told the cause.
  template <class Work>
  auto refusing(const Work& work) const {
    try {
      return work();
    } catch (const Error& error) {
      if (base::is_any_of(error.code(), ErrorCode::Limit, ErrorCode::Cancelled, ErrorCode::InvalidCaller)) throw;
      const std::string& detail = error.details().operator_detail;
      const std::string refusal =
          fmt::format("`{}` is not servable: its lookup `{}` cannot be read", contract_->name, lookup_.name.value);
      const std::string cause =
          fmt::format("{}: {}", refusal, request_.is_served && !detail.empty() ? detail : error.what());
      throw caller_error(ErrorCode::NotServable, request_.is_served ? refusal : cause,
                         {.contract = contract_->name, .operator_detail = request_.is_served ? cause : ""});
    }
  }

  contract::LookupQuery open(std::size_t depth) const {
    if (depth == kDeepestLookup) fail_state("lookups form a cycle, or a chain of more than {}", kDeepestLookup);
    const std::string& name = lookup_.from.value;
    std::map<std::string, OpenTable>& tables = request_.reads->tables;
    while (!tables.contains(name)) {
      const ContractPtr target = home_.find(name);
      std::ignore = contract::compile_lookup(*contract_, lookup_, target.get());
      const BoundTable table(home_, target, open_binding_at(home_, *target, std::nullopt));
      const Dataset dataset = open_dataset(core_, table, request_.options.control);
      // A write may bring both new rows and a new contract.
      if (home_.require(name)->compilation_hash == target->compilation_hash)
        tables.emplace(name, OpenTable{target, table, dataset});
    }
    const OpenTable& target = tables.at(name);
    contract::LookupQuery query = contract::compile_lookup(*contract_, lookup_, target.contract.get());
    std::ignore = check_guarantees(target, request_.now);
    request_.reads->looked_in.insert(audit_name(*target.contract));
    const bool opens_inner = lookup_.visible && request_.reads->seen_as_caller.insert(name).second;
    for (const Lookup& inner : opens_inner ? target.contract->lookups : std::vector<Lookup>())
      std::ignore = LookupReader(core_, home_, target.contract, inner, request_).open(depth + 1);
    return query;
  }

  [[nodiscard]] std::shared_ptr<const cel::ValueSet> read() const {
    const contract::LookupQuery query = open(0);
    const OpenTable& target = request_.reads->tables.at(lookup_.from.value);
    PolicyPlan plan = rows_of(target, query);
    if (query.where) {
      // The condition reads the fields and the lookups of the contract that declares it.
      plan.steps.emplace_back(AdmitFilter{
          lookup_.name.value, cel::fold(query.where, caller_inputs(core_, workspace_, contract_, request_))});
    }
    const cel::ColumnType held = cel::ColumnType::for_rule_type(query.value->type);
    const std::array<contract::ExposedColumn, 1> value = {
        {{.name = "v",
          .type = held,
          .transform = cel::make_node(cel::ExprOp::Cast, held.rule_type().value(), {query.value})}}};
    plan.steps.emplace_back(ProjectColumns{value});

    // In a session of its own, its scan is no part of the counts that the caller is told.
    const db::Session session = core_.open_session({request_.options.time_limit, request_.options.control});
    const std::string rows = sql_for_duckdb(session, plan);
    const auto values = db::collect_values(
        session, query.value->type.is_scalar() ? rows : fmt::format("SELECT unnest(v) FROM ({})", rows),
        lookup_.element);
    values->id = view_key(plan);
    request_.reads->is_repeatable = request_.reads->is_repeatable && is_repeatable(target.table, target.dataset);
    return values;
  }

 private:
  [[nodiscard]] bool is_admitted_to(const ContractPtr& target) const {
    try {
      admit_caller(core_, home_, target, request_);
      return true;
    } catch (const Error& error) {
      if (!base::is_any_of(error.code(), ErrorCode::UnknownContract, ErrorCode::Denied)) throw;
      return false;
    }
  }

  // A plan of the rows that the lookup reads, with no columns yet.
  [[nodiscard]] PolicyPlan rows_of(const OpenTable& target, const contract::LookupQuery& query) const {
    const cel::EvalContext inputs =
        with_table_key(caller_inputs(core_, home_, target.contract, request_), target.table, false);
    PolicyPlan plan = plan_scan(target.table, target.dataset, inputs, request_.options.use_stored);
    if (!lookup_.visible) {
      for (const contract::CheckRule& check : target.contract->asserts) {
        if (check.rejects_rows()) plan.steps.emplace_back(AssertFilter{check.id, check.tree});
      }
    } else if (is_admitted_to(target.contract)) {
      VisibleRows visible{query};
      plan_policy(target.table, target.dataset, inputs, request_.options.use_stored).visit(visible);
      plan.steps = std::move(visible.filters);
    } else {
      plan.steps.emplace_back(AdmitFilter{lookup_.name.value, cel::literal(cel::TypeKind::Bool, {false})});
    }
    return plan;
  }

  EngineCore& core_;
  const Workspace& workspace_;
  const Workspace& home_;  // It has the contract that is looked in.
  const ContractPtr& contract_;
  const Lookup& lookup_;
  const AccessRequest& request_;
};

}  // namespace

void open_lookups(EngineCore& core, const Workspace& workspace, const ContractPtr& contract,
                  const AccessRequest& request) {
  for (const Lookup& lookup : contract->lookups) {
    const LookupReader reader(core, workspace, contract, lookup, request);
    reader.refusing([&] { return reader.open(0); });
  }
}

std::shared_ptr<const cel::ValueSet> lookup_values(EngineCore& core, const Workspace& workspace,
                                                   const ContractPtr& contract, const std::string& name,
                                                   const AccessRequest& request) {
  const Lookup& lookup = *base::find_by(contract->lookups, &Lookup::name, contract::SourceString{name});
  const LookupReader reader(core, workspace, contract, lookup, request);
  auto& known = request.reads->lookups;
  const std::pair key(contract->compilation_hash, name);
  // An entry is null while its lookup runs.
  const auto [entry, is_new] = known.try_emplace(key);
  if (entry->second) return entry->second;
  try {
    return entry->second = reader.refusing([&] {
      if (!is_new) fail_state("lookups form a cycle");
      return reader.read();
    });
  } catch (const Error&) {
    if (is_new) known.erase(key);
    throw;
  }
}

}  // namespace stipule::engine
