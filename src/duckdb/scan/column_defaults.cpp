#include "duckdb/scan/column_defaults.hpp"

#include <duckdb/parser/expression/constant_expression.hpp>

#include "base/strings.hpp"
#include "duckdb/value_conversion.hpp"

namespace stipule::db {
namespace {

using base::FieldId;
using cel::ColumnKind;
using duckdb::MultiFileColumnDefinition;

std::optional<std::string> value_if_absent(const base::FileLocation& location, const FieldId& field) {
  const auto in_partition = location.partition.find(field.id);
  return in_partition != location.partition.end() ? in_partition->second : field.initial_default;
}

const FieldId* field_named(const std::vector<FieldId>& fields, const std::string& name) {
  const auto found =
      std::ranges::find(fields, base::lower(name), [](const FieldId& each) { return base::lower(each.name); });
  return found != fields.end() ? &*found : nullptr;
}

void use_table_members(const FieldId& field, cel::ColumnType& type) {
  if (type.kind != ColumnKind::Struct) {
    for (std::size_t i = 0; i < std::min(field.children.size(), type.children.size()); ++i)
      use_table_members(field.children[i], type.children[i].type);
    return;
  }
  cel::Schema members;
  bool shares_any = false;
  for (const FieldId& member : field.children) {
    if (const cel::Field* stored = base::find_by(type.children, &cel::Field::name, member.name)) {
      use_table_members(member, members.emplace_back(*stored).type);
      shares_any = true;
    } else if (const auto added = cel::ColumnType::parse_stored(member.type)) {
      members.push_back({member.name, *added});
    }
  }
  // Only a stored member tells which of the structs are null.
  if (!shares_any) members.push_back(type.children.at(0));
  type.children = std::move(members);
}

bool has_member_default(const base::FileLocation& location, const FieldId& field) {
  return std::ranges::any_of(field.children, [&](const FieldId& member) {
    return value_if_absent(location, member) || has_member_default(location, member);
  });
}

// DuckDB looks for defaults inside a list or a map only if it is described part by part. A file's map has one more
// level than a scan's.
MultiFileColumnDefinition with_all_parts(const std::string& name, const LogicalType& type, bool is_stored) {
  MultiFileColumnDefinition column(name, type);
  if (type.id() == LogicalTypeId::LIST)
    column.children.push_back(with_all_parts("list", duckdb::ListType::GetChildType(type), is_stored));
  if (type.id() == LogicalTypeId::MAP) {
    const auto entry = with_all_parts("key_value", duckdb::ListType::GetChildType(type), is_stored);
    column.children = is_stored ? ColumnDefinitions{entry} : entry.children;
  }
  if (type.id() != LogicalTypeId::STRUCT) return column;
  for (const auto& [member, member_type] : duckdb::StructType::GetChildTypes(type))
    column.children.push_back(with_all_parts(member, member_type, is_stored));
  return column;
}

// The value of a column that is absent as a whole. A struct's default is made of its members' own.
duckdb::Value absent_value(const base::FileLocation& location, const FieldId& field, const cel::ColumnType& type,
                           const LogicalType& sql_type) {
  const auto text = value_if_absent(location, field);
  if (!text) return duckdb::Value(sql_type);
  if (type.kind == ColumnKind::Struct) {
    duckdb::vector<duckdb::Value> values;
    for (const auto& [name, member_type] : duckdb::StructType::GetChildTypes(sql_type)) {
      const FieldId* member = field_named(field.children, name);
      values.push_back(member == nullptr
                           ? duckdb::Value(member_type)
                           : absent_value(location, *member, type.children.at(values.size()).type, member_type));
    }
    return duckdb::Value::STRUCT(sql_type, std::move(values));
  }
  Vector cell(sql_type, 1);
  if (!parse_into(cell, 0, *text, type))
    throw duckdb::InvalidInputException("the default of \"%s\" is not %s", field.name, type.name());
  return cell.GetValue(0);
}

void set_defaults(const base::FileLocation& location, const FieldId& field, const cel::ColumnType& type,
                  MultiFileColumnDefinition& column) {
  column.default_expression =
      duckdb::make_uniq<duckdb::ConstantExpression>(absent_value(location, field, type, column.type));
  for (std::size_t i = 0; i < std::min(column.children.size(), type.children.size()); ++i) {
    const FieldId* part = type.kind == ColumnKind::Struct ? field_named(field.children, type.children[i].name)
                          : i < field.children.size()     ? &field.children[i]
                                                          : nullptr;
    if (part != nullptr) set_defaults(location, *part, type.children[i].type, column.children[i]);
  }
}

}  // namespace

void add_defaulted_columns(const base::FileLocation& location, cel::Schema& columns) {
  if (!location.fields) return;
  for (const FieldId& field : *location.fields) {
    if (cel::Field* stored = base::find_by(columns, &cel::Field::name, field.name)) {
      use_table_members(field, stored->type);
    } else if (const auto type = cel::ColumnType::parse_stored(field.type); type && value_if_absent(location, field)) {
      columns.push_back({field.name, *type});
    }
  }
}

void set_column_defaults(const base::FileLocation& location, const cel::Schema& types, ColumnDefinitions& columns,
                         ColumnDefinitions& stored) {
  if (!location.fields) return;
  for (std::size_t i = 0; i < types.size(); ++i) {
    const FieldId* field = field_named(*location.fields, types[i].name);
    if (field == nullptr) continue;
    auto* in_file = base::find_by(stored, &MultiFileColumnDefinition::name, field->name);
    if (in_file != nullptr && !has_member_default(location, *field)) continue;
    if (in_file != nullptr) *in_file = with_all_parts(in_file->name, in_file->type, true);
    columns.at(i) = with_all_parts(columns[i].name, columns[i].type, false);
    set_defaults(location, *field, types[i].type, columns[i]);
  }
}

}  // namespace stipule::db
