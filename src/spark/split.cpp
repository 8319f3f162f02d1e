// spark::split: parts a DataFrame into the rows that a write would keep and those that it would exclude.
#include "base/strings.hpp"
#include "engine/constraints/key_resolution.hpp"
#include "spark/input_schema.hpp"
#include "spark/row_violations.hpp"
#include "spark/stored_keys.hpp"

namespace stipule::spark {
namespace {

// A write is also held to the keys of the other contracts on its binding.
engine::KeyList keys_for_split(const engine::Workspace& workspace, const engine::BoundTable& table) {
  std::vector<engine::ContractPtr> others;
  for (const engine::BoundTable& other : engine::tables_on_binding(workspace, table)) {
    if (other.contract().name != table.contract().name) others.push_back(workspace.require(other.contract().name));
  }
  return engine::keys_for_write(workspace, table.contract(), others);
}

Split split_for(const InternalApi& api, const engine::BoundTable& table, const std::string& schema,
                const SplitOptions& options) {
  const contract::Contract& contract = table.contract();
  const std::vector<DataFrameColumn> inputs = dataframe_columns(schema, contract.schema, options.ignore_extra);
  RuleWriter sql(contract, table.row_context());
  for (std::size_t i = 0; i < inputs.size(); ++i) sql.read_from(contract.schema[i].name, inputs[i].stored);
  ViolationQuery violations(contract, sql);
  for (const DataFrameColumn& column : inputs) {
    if (column.may_fail)
      violations.require(fmt::format("({} IS NULL) = (t.{} IS NULL)", column.stored, quote_name(column.name)));
  }
  Job job{.input = new_table_name()};
  StoredKeys stored(api.workspace(), api.open_session());
  const auto snapshot = options.append ? table.binding().open_snapshot() : nullptr;
  for (const contract::KeyConstraint& key : keys_for_split(api.workspace(), table)) {
    violations.add(key, [&]() -> std::optional<KeySource> {
      if (key.kind == contract::KeyKind::Foreign) return stored.scan_parent(job, contract, key);
      return snapshot ? std::optional(stored.scan(job, table, snapshot, key.columns)) : std::nullopt;
    });
  }
  const StringList columns = base::pluck(inputs, &DataFrameColumn::name);
  Split parts{job, job, stored.hold()};
  parts.passing.sql = violations.passing(columns, job.input);
  parts.set_aside.sql = violations.set_aside(columns, job.input);
  return parts;
}

}  // namespace

Split split(Engine& engine, const std::string& name, const std::string& schema, const Cluster& cluster,
            const SplitOptions& options) {
  const InternalApi api(engine);
  const engine::BoundTable table = api.open_table(name);
  check_settings(cluster);
  return with_contract_context(table.contract(), [&] { return split_for(api, table, schema, options); });
}

}  // namespace stipule::spark
