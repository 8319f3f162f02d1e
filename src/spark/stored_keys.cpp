#include "spark/stored_keys.hpp"

#include "engine/constraints/key_resolution.hpp"

namespace stipule::spark {

StringList key_columns(const contract::Contract& contract, const StringList& columns, ExpressionWriter& sql) {
  StringList values;
  for (const std::string& name : columns) {
    const cel::Field& column = *cel::find_column(contract.schema, name);
    require_spark_type(column.type);
    values.push_back(sql.column(column));
  }
  return values;
}

KeySource StoredKeys::scan(Job& job, const engine::BoundTable& table,
                           const std::shared_ptr<const storage::Snapshot>& snapshot, const StringList& columns) {
  if (!files_.contains(snapshot)) files_[snapshot] = stored_files(session_, table, *snapshot).files;
  RuleWriter sql(table.contract(), {});
  const StringList values = key_columns(table.contract(), columns, sql);
  return {read_files(job, sql.columns_read(), files_[snapshot]), values};
}

KeySource StoredKeys::scan_parent(Job& job, const contract::Contract& contract, const contract::KeyConstraint& key) {
  const engine::BoundTable table(*workspace_, engine::parent_of(*workspace_, contract, key));
  return scan(job, table, table.binding().open_snapshot(), key.parent_columns);
}

}  // namespace stipule::spark
