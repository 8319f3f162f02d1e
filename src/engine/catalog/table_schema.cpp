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

cel::Schema with_table_columns(cel::Schema declared, const std::vector<storage::TableColumn>& columns,
                               bool adds_others) {
  for (const storage::TableColumn& column : columns) {
    const cel::Field* own = cel::find_column(declared, column.field.name);
    const bool is_misfit =
        own != nullptr && !column.is_managed && !is_readable_as(column.field.type, own->type, TypeSource::Table);
    if (own == nullptr ? adds_others : is_misfit) contract::set_column(declared, undeclared(column));
  }
  return declared;
}

}  // namespace

RequiredTypes::RequiredTypes(const Workspace& workspace, const contract::Document& document) {
  const auto table = table_named_by(workspace, document);
  if (!table || !table->has_own_schema()) return;
  stores_nanoseconds_ = false;
  try {
    for (const storage::TableColumn& column : table->columns()) {
      all_.push_back(column.field);
      if (!column.is_managed) fixed_.push_back(undeclared(column));
    }
    stores_nanoseconds_ = table->stores_nanoseconds();
  } catch (const Error& error) {
    if (!base::is_any_of(error.kind(), ErrorKind::Io, ErrorKind::Invalid)) throw;
  }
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
  const auto has_transform = [](const auto& rule) { return rule.op.value == "transform"; };
  try {
    // Only a mask lets a column be exposed as a type that it is not stored in.
    if (document.columns || std::ranges::none_of(document.rules, has_transform)) return compile(declared);
    return compile(with_table_columns(declared, table->columns(), false));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Compile) throw;
    const std::vector<storage::TableColumn> columns = table->columns();
    if (columns.empty()) throw;
    return compile(with_table_columns(declared, columns, true));
  }
}

}  // namespace stipule::engine
