#include "spark/stored_keys.hpp"

#include "engine/constraints/key_resolution.hpp"

namespace stipule::spark {

Names key_columns(const contract::Contract& contract, const Names& columns, Writer& sql) {
  Names values;
  for (const std::string& name : columns) {
    const cel::Field& column = *cel::find_column(contract.schema, name);
    std::ignore = stored_type(column.type);
    values.push_back(sql.column(column));
  }
  return values;
}

Keyed StoredKeys::own(Job& job, const engine::Table& table, const std::shared_ptr<const storage::Snapshot>& snapshot,
                      const Names& columns) {
  if (!files_.contains(snapshot)) files_[snapshot] = stored_files(session_, table, *snapshot).files;
  RuleWriter sql(table.contract(), {});
  const Names values = key_columns(table.contract(), columns, sql);
  return {read_files(job, sql.columns_read(), files_[snapshot]), values};
}

Keyed StoredKeys::parent(Job& job, const contract::Contract& contract, const contract::Key& key) {
  const engine::Table table(state_->workspace, engine::parent_of(state_->workspace, contract, key));
  return own(job, table, table.binding().snapshot(), key.parent_columns);
}

}  // namespace stipule::spark
