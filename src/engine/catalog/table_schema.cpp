#include "engine/catalog/table_schema.hpp"

#include "base/strings.hpp"
#include "contract/declared_schema.hpp"
#include "engine/table/schema_mapping.hpp"

namespace stipule::engine {
namespace {

bool has_nanoseconds(const cel::ColumnType& type) { return db::in_microseconds(type) != type; }

// A time has no zone only where the contract says so.
cel::Field undeclared(const storage::TableColumn& column) {
  return {column.field.name, cel::with_declared_labels(column.field.type, nullptr)};
}

using Columns = std::vector<storage::TableColumn>;
using Compile = std::function<contract::Contract(const cel::Schema&)>;

// Compiling needs no table, so one that cannot be reached has no columns.
Columns columns_if_reachable(const storage::TableFormat& table) {
  try {
    return table.columns();
  } catch (const Error& error) {
    if (!base::is_any_of(error.kind(), ErrorKind::Io, ErrorKind::Invalid)) throw;
    return {};
  }
}

std::optional<contract::Contract> if_it_compiles(const Compile& compile, const cel::Schema& schema) {
  try {
    return compile(schema);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Compile) throw;
    return {};
  }
}

// Follows another tool's changes to the columns that an earlier version took from a sample, or from the table.
cel::Schema as_in_table(const cel::Schema& declared, const contract::Document& document, const Columns& columns,
                        const ContractPtr& previous) {
  const cel::Schema own = contract::declared_schema(document, {}, nullptr);
  // Only a mask lets a column be exposed as a type that it is not stored in.
  const bool may_be_masked = !document.columns && std::ranges::any_of(document.rules, [](const auto& rule) {
    return rule.op.value == "transform";
  });
  cel::Schema schema;
  for (const cel::Field& field : declared) {
    const cel::Field* written = cel::find_column(own, field.name);
    const auto stored = std::ranges::find(columns, base::lower(field.name),
                                          [](const auto& each) { return base::lower(each.field.name); });
    if (stored == columns.end()) {
      const bool is_yet_to_be_written = previous && previous->added_columns.contains(field.name);
      if (written != nullptr || is_yet_to_be_written || columns.empty()) schema.push_back(field);
    } else if (stored->is_managed || is_readable_as(stored->field.type, field.type, TypeSource::Table)) {
      schema.push_back(field);
    } else {
      schema.push_back({field.name, written != nullptr && !may_be_masked ? written->type : undeclared(*stored).type});
    }
  }
  return schema;
}

// It takes only those that the contract needs, since a change to any of them makes the table unreadable under it.
contract::Contract with_table_columns(const Compile& compile, cel::Schema schema, const Columns& columns) {
  const std::size_t declared = schema.size();
  for (const storage::TableColumn& column : columns) {
    if (cel::find_column(schema, column.field.name) == nullptr) schema.push_back(undeclared(column));
  }
  contract::Contract compiled = compile(schema);
  for (std::size_t i = schema.size(); i-- > declared;) {
    cel::Schema fewer = schema;
    fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(i));
    auto without = if_it_compiles(compile, fewer);
    if (!without) continue;
    compiled = std::move(*without);
    schema = std::move(fewer);
  }
  return compiled;
}

}  // namespace

RequiredTypes::RequiredTypes(const Workspace& workspace, const contract::Document& document) {
  const auto table = table_named_by(workspace, document);
  if (!table || !table->has_own_schema()) return;
  for (const storage::TableColumn& column : columns_if_reachable(*table)) {
    all_.push_back(column.field);
    if (!column.is_managed) fixed_.push_back(undeclared(column));
  }
  stores_nanoseconds_ = !all_.empty() && table->stores_nanoseconds();
}

cel::Schema RequiredTypes::storable(cel::Schema columns) const {
  for (cel::Field& column : columns) {
    const cel::Field* stored = cel::find_column(all_, column.name);
    if (stored != nullptr ? !has_nanoseconds(stored->type) : !stores_nanoseconds_)
      column.type = db::in_microseconds(column.type);
  }
  return columns;
}

contract::Contract compile_without_sample(const Workspace& workspace, const contract::Document& document,
                                          const cel::Schema& declared,
                                          const std::function<contract::Contract(const cel::Schema&)>& compile) {
  const auto table = table_named_by(workspace, document);
  if (!table || !table->has_own_schema()) return compile(declared);
  const Columns columns = columns_if_reachable(*table);
  const cel::Schema schema = as_in_table(declared, document, columns, find_loadable(workspace, document.name.value));
  if (auto compiled = if_it_compiles(compile, schema)) return *compiled;
  return with_table_columns(compile, schema, columns.empty() ? table->columns() : columns);
}

}  // namespace stipule::engine
