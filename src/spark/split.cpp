#include "base/strings.hpp"
#include "engine/constraints/key_resolution.hpp"
#include "spark/input_schema.hpp"
#include "spark/stored_keys.hpp"
#include "spark/row_violations.hpp"

namespace stipule::spark {
namespace {

// A write is also held to the keys of the other contracts on its binding.
engine::Keys keys_of(const engine::Workspace& workspace, const engine::Table& table) {
  std::vector<engine::ContractPtr> others;
  for (const engine::Table& other : engine::tables_on_binding(workspace, table)) {
    if (other.contract().name != table.contract().name) others.push_back(workspace.require(other.contract().name));
  }
  return engine::keys_of_write(workspace, table.contract(), others);
}

Split split_for(Engine::State& state, const engine::Table& table, const std::string& schema,
                const SplitOptions& options) {
  const contract::Contract& contract = table.contract();
  const std::vector<GivenColumn> given = given_columns(schema, contract.schema, options.ignore_extra);
  RuleWriter sql(contract, table.row_facts());
  for (std::size_t i = 0; i < given.size(); ++i) sql.read_from(contract.schema[i].name, given[i].stored);
  Sieve sieve(contract, sql);
  for (const GivenColumn& column : given) {
    if (column.may_fail)
      sieve.require(fmt::format("({} IS NULL) = (t.{} IS NULL)", column.stored, quote_name(column.name)));
  }
  Job job{.input = new_table_name()};
  StoredKeys stored(state, state.session({}));
  const auto snapshot = options.append ? table.binding().snapshot() : nullptr;
  for (const contract::Key& key : keys_of(state.workspace, table)) {
    sieve.add(key, [&]() -> std::optional<Keyed> {
      if (key.kind == contract::KeyKind::Foreign) return stored.parent(job, contract, key);
      return snapshot ? std::optional(stored.own(job, table, snapshot, key.columns)) : std::nullopt;
    });
  }
  const Names columns = base::pluck(given, &GivenColumn::name);
  Split parts{job, job, stored.hold()};
  parts.passing.sql = sieve.passing(columns, job.input);
  parts.set_aside.sql = sieve.set_aside(columns, job.input);
  return parts;
}

}  // namespace

Split split(Engine& engine, const std::string& name, const std::string& schema, const Cluster& cluster,
            const SplitOptions& options) {
  Engine::State& state = *engine.state();
  const engine::Table table(state.workspace, state.workspace.require(name));
  check_settings(cluster);
  return about_contract(table.contract(), [&] { return split_for(state, table, schema, options); });
}

}  // namespace stipule::spark
