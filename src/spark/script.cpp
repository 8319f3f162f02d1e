// A contract as Spark SQL that needs no engine to run.
#include "base/strings.hpp"
#include "engine/constraints/key_resolution.hpp"
#include "engine/internal_api.hpp"
#include "spark/row_violations.hpp"
#include "spark/stored_keys.hpp"
#include "spark/subquery.hpp"

namespace stipule::spark {
namespace {

using contract::CheckRule;
using contract::Contract;
using contract::KeyConstraint;
using contract::KeyKind;

constexpr std::string_view kNextLine = ",\n  ";

// A script reads a foreign key's parent from a table that has the parent contract's name.
KeySource parent_key_source(const KeyConstraint& key) {
  KeySource parent{key.is_self_reference ? "t" : quote_name(key.parent)};
  for (const std::string& column : key.parent_columns) parent.values.push_back("t." + quote_name(column));
  return parent;
}

std::string counts_of(const Contract& contract, const engine::KeyList& keys) {
  RuleWriter sql(contract, {});
  StringList counts = {"count(*) AS _rows"};
  for (const CheckRule& check : contract.asserts) counts.push_back(sql.failures(check) + " AS " + quote_name(check.id));
  StringList all = {"*"};
  for (const KeyConstraint& key : keys) {
    all.push_back(with_rule_context(contract, key.id, [&] {
      const KeySource source{"t", key_columns(contract, key.columns, sql)};
      return fmt::format("{} AS {}",
                         key.kind == KeyKind::Foreign ? orphan_rows(source, parent_key_source(key))
                                                      : repeated_rows(source, key.kind == KeyKind::Primary),
                         quote_name(key.id));
    }));
  }
  const std::string of_rows = fmt::format("SELECT {}\nFROM t", fmt::join(counts, kNextLine));
  return keys.empty() ? of_rows : fmt::format("SELECT {}\nFROM ({})", fmt::join(all, kNextLine), of_rows);
}

std::string split_of(const Contract& contract, const engine::KeyList& keys) {
  RuleWriter sql(contract, {});
  ViolationQuery violations(contract, sql);
  for (const KeyConstraint& key : keys)
    violations.add(key,
                   [&] { return key.kind == KeyKind::Foreign ? std::optional(parent_key_source(key)) : std::nullopt; });
  return violations.all(base::pluck(contract.schema, &cel::Field::name), "t");
}

// Renders a policy for any caller, whose values are named parameters. The SQL itself raises an error where the engine
// would refuse the caller.
class ScriptViewRenderer {
 public:
  explicit ScriptViewRenderer(const Contract& contract) : contract_(contract), sql_(contract, {}) {}

  std::string render() {
    using Precondition = engine::UnboundPolicy::Precondition;
    const engine::UnboundPolicy policy = engine::policy_of(contract_);
    for (const Precondition& each : policy.preconditions)
      raise_unless(each.rule, each.predicate,
                   each.subject == Precondition::Subject::Caller ? "denied by" : "the data breaks");
    // The shapes' conditions come before those of the admits and asserts.
    std::vector<engine::UnboundPolicy::ConditionalStep> steps = policy.steps;
    std::ranges::stable_partition(steps, [](const auto& each) { return !each.shape.empty(); });
    for (const auto& each : steps) std::visit([&](const auto& step) { add(step, each.unless); }, each.step);
    return fmt::format("SELECT {}\nFROM t{}{}", fmt::join(columns_, kNextLine), conditions_.empty() ? "" : "\nWHERE ",
                       fmt::join(conditions_, "\n  AND "));
  }

 private:
  void add(const engine::AdmitFilter& step, const cel::ExprTree& unless) { filter(step.rule, step.predicate, unless); }
  void add(const engine::SampleFilter& step, const cel::ExprTree& unless) { filter(step.rule, step.predicate, unless); }
  void add(const engine::AssertFilter& step, const cel::ExprTree& unless) { filter(step.rule, step.predicate, unless); }
  void add(const engine::SuppressGroups& step, const cel::ExprTree& unless) { serve_only_exempt_callers(step, unless); }
  void add(const engine::ProtectEntities& step, const cel::ExprTree& unless) {
    serve_only_exempt_callers(step, unless);
  }
  void add(const engine::AddNoise& step, const cel::ExprTree& unless) { serve_only_exempt_callers(step, unless); }
  void add(const engine::ProjectColumns& step, const cel::ExprTree& /*unless*/) { columns_ = sql_.project(step); }
  [[noreturn]] static void add(const engine::HideStoredOrder& /*step*/, const cel::ExprTree& /*unless*/) {
    throw UnsupportedOnSpark("a script does not know the order of the stored rows");
  }

  void filter(const std::string& id, const cel::ExprTree& predicate, const cel::ExprTree& unless) {
    const std::string keeps = sql_.holds(id, predicate);
    conditions_.push_back({unless ? fmt::format("({} OR {})", sql_.holds(id, unless), keeps) : keeps});
  }

  template <class WholeQueryStep>
  void serve_only_exempt_callers(const WholeQueryStep& step, const cel::ExprTree& unless) {
    if (!unless) refuse_step(contract_, step);
    raise_unless(step.rule, unless, "Spark cannot enforce");
  }

  void raise_unless(const std::string& id, const cel::ExprTree& predicate, std::string_view reason) {
    conditions_.push_back({fmt::format("if({}, true, raise_error({}))", sql_.holds(id, predicate),
                                       text_literal(fmt::format("{} {}", reason, rule_label(contract_, id))))});
  }

  const Contract& contract_;
  RuleWriter sql_;
  std::vector<engine::SqlPredicate> conditions_;
  std::vector<engine::SqlProjection> columns_;
};

}  // namespace

Script compile(const Engine& engine, const Compiled& contract) {
  const Contract& definition = *InternalApi::contract_of(contract);
  const engine::KeyList keys = engine::resolved_keys(InternalApi(engine).workspace(), definition);
  return with_contract_context(definition, [&] {
    return Script{counts_of(definition, keys), split_of(definition, keys),
                  as_subquery(ScriptViewRenderer(definition).render())};
  });
}

std::string to_text(const Script& script) {
  return fmt::format(
      "-- How many rows there are, and how many fail each rule.\n{};\n\n"
      "-- Each row, with the rules that set it aside.\n{};\n\n"
      "-- What a caller sees. Whoever runs it gives the parameters, and answers for visibility and the audit log.\n{};",
      script.counts, script.split, script.view);
}

std::string to_json(const Script& script) {
  return base::Json{{"counts", script.counts}, {"split", script.split}, {"view", script.view}}.dump(2);
}

}  // namespace stipule::spark
