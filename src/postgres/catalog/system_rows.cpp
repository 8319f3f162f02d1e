// The rows of the system tables that have any. None tells how many rows a contract has.
#include "base/strings.hpp"
#include "cel/sql_types.hpp"
#include "postgres/catalog/system_tables.hpp"
#include "postgres/errors.hpp"
#include "postgres/session/setting_definitions.hpp"
#include "postgres/values/text_functions.hpp"

namespace stipule::postgres {
namespace {

using SystemRows = std::vector<SystemRow>;

constexpr Oid kClassCatalog = 1259;
constexpr Oid kArrayInput = 750;
constexpr Oid kArrayReceive = 2400;
constexpr Oid kDefaultCollation = 100;

template <class Value>
std::string cell(const Value& value) {
  return fmt::format("{}", value);
}

Oid input_procedure(const Type& type) { return type.is_array ? kArrayInput : 5000 + type.oid(); }
Oid receive_procedure(const Type& type) { return type.is_array ? kArrayReceive : 10'000 + type.oid(); }
Oid collation_of(const Type& type) { return info_of(type.id).category == 'S' ? kDefaultCollation : 0; }
std::string catalog_name(const Type& type) {
  return fmt::format("{}{}", type.is_array ? "_" : "", info_of(type.id).name);
}
bool is_by_value(const Type& type) { return type.size() > 0 && type.size() <= 8; }
std::string storage_of(const Type& type) { return type.size() < 0 ? "x" : "p"; }
bool is_contract(const Relation& table) { return !table.gate_name.starts_with(kOwnNamePrefix); }

template <class Make>
SystemRows for_tables(Catalog& catalog, const Make& make) {
  SystemRows rows;
  for (const Relation& table : catalog.relations()) rows.push_back(make(table));
  return rows;
}

template <class Make>
SystemRows for_columns(Catalog& catalog, const Make& make) {
  SystemRows rows;
  for (const Relation& table : catalog.relations()) {
    for (std::size_t i = 0; i < table.columns.size(); ++i) rows.push_back(make(table, table.columns[i], i + 1));
  }
  return rows;
}

SystemRows type_rows(Catalog& /*catalog*/) {
  SystemRows rows;
  for (const TypeInfo& info : all_types()) {
    for (const Type type : {Type{info.id}, Type{info.id, true}}) {
      if (type.oid() == 0) continue;
      rows.push_back({{"oid", cell(type.oid())},
                      {"typname", catalog_name(type)},
                      {"typlen", cell(type.size())},
                      {"typbyval", cell(is_by_value(type))},
                      {"typtype", base::is_any_of(info.category, 'P', 'X') ? "p" : "b"},
                      {"typcategory", cell(type.is_array ? 'A' : info.category)},
                      {"typelem", cell(type.is_array ? static_cast<Oid>(info.id) : 0)},
                      {"typarray", cell(type.is_array ? 0 : info.array_oid)},
                      {"typinput", cell(input_procedure(type))},
                      {"typreceive", cell(receive_procedure(type))},
                      {"typstorage", storage_of(type)},
                      {"typcollation", cell(collation_of(type))}});
    }
  }
  return rows;
}

SystemRows class_rows(Catalog& catalog) {
  return for_tables(catalog, [&](const Relation& table) -> SystemRow {
    return {{"oid", cell(table.oid)},
            {"relname", table.name},
            {"relnamespace", cell(catalog.schema_oid(table.schema))},
            {"relnatts", cell(table.columns.size())}};
  });
}

SystemRows attribute_rows(Catalog& catalog) {
  return for_columns(catalog, [](const Relation& table, const Attribute& column, std::size_t number) -> SystemRow {
    const Type& type = column.type;
    return {{"attrelid", cell(table.oid)},
            {"attname", column.name},
            {"atttypid", cell(type.oid())},
            {"attlen", cell(type.size())},
            {"attnum", cell(number)},
            {"atttypmod", cell(type.modifier)},
            {"attndims", type.is_array ? "1" : "0"},
            {"attbyval", cell(is_by_value(type))},
            {"attstorage", storage_of(type)},
            {"attcollation", cell(collation_of(type))}};
  });
}

SystemRows description_rows(Catalog& catalog) {
  SystemRows rows;
  for (const Relation& table : catalog.relations()) {
    for (std::size_t number = 0; number <= table.columns.size(); ++number) {
      const std::string& text = number == 0 ? table.description : table.columns[number - 1].description;
      if (text.empty()) continue;
      rows.push_back({{"objoid", cell(table.oid)},
                      {"classoid", cell(kClassCatalog)},
                      {"objsubid", cell(number)},
                      {"description", text}});
    }
  }
  return rows;
}

void add_precision(SystemRow& row, const Type& type) {
  const Oid id = type.is_array ? 0 : type.oid();
  const auto is = [&](TypeId other) { return id == static_cast<Oid>(other); };
  if (is(TypeId::Numeric)) {
    row.insert(row.end(), {{"numeric_precision", cell(type.precision())},
                           {"numeric_precision_radix", "10"},
                           {"numeric_scale", cell(type.scale())}});
  } else if (is(TypeId::Int2) || is(TypeId::Int4) || is(TypeId::Int8)) {
    row.insert(
        row.end(),
        {{"numeric_precision", cell(8 * type.size())}, {"numeric_precision_radix", "2"}, {"numeric_scale", "0"}});
  } else if (is(TypeId::Float4) || is(TypeId::Float8)) {
    row.insert(row.end(), {{"numeric_precision", is(TypeId::Float4) ? "24" : "53"}, {"numeric_precision_radix", "2"}});
  } else if (is(TypeId::Text)) {
    row.emplace_back("character_octet_length", cell(1U << 30U));
  } else if (id != 0 && base::is_any_of(info_of(type.id).category, 'D', 'T')) {
    row.emplace_back("datetime_precision", is(TypeId::Date) ? "0" : "6");
  }
}

SystemRows column_rows(Catalog& catalog) {
  const std::string& database = catalog.session().database;
  return for_columns(catalog, [&](const Relation& table, const Attribute& column, std::size_t number) {
    SystemRow row = {
        {"table_catalog", database},        {"table_schema", table.schema},
        {"table_name", table.name},         {"column_name", column.name},
        {"ordinal_position", cell(number)}, {"data_type", column.type.is_array ? "ARRAY" : Type{column.type.id}.name()},
        {"udt_catalog", database},          {"udt_name", catalog_name(column.type)},
        {"dtd_identifier", cell(number)}};
    add_precision(row, column.type);
    return row;
  });
}

// It serves each view that has a row for each table, since a name that a view lacks is passed over.
SystemRows table_rows(Catalog& catalog) {
  const SessionState& session = catalog.session();
  return for_tables(catalog, [&](const Relation& table) -> SystemRow {
    return {{"table_catalog", session.database}, {"table_schema", table.schema}, {"table_name", table.name},
            {"table_type", "BASE TABLE"},        {"grantor", session.user},      {"grantee", session.user},
            {"schemaname", table.schema},        {"tablename", table.name},      {"tableowner", session.user}};
  });
}

SystemRows statistics_rows(Catalog& catalog) {
  SystemRows rows;
  for (const Relation& table : catalog.relations()) {
    if (is_contract(table))
      rows.push_back({{"relid", cell(table.oid)}, {"schemaname", table.schema}, {"relname", table.name}});
  }
  return rows;
}

SystemRows schema_rows(Catalog& catalog) {
  SystemRows rows;
  for (const auto& [oid, name] : catalog.schemas()) {
    rows.push_back({{"oid", cell(oid)},
                    {"nspname", name},
                    {"catalog_name", catalog.session().database},
                    {"schema_name", name},
                    {"schema_owner", catalog.session().user}});
  }
  return rows;
}

SystemRows procedure_rows(Catalog& /*catalog*/) {
  SystemRows rows;
  for (const auto& [oid, name] : type_procedures()) rows.push_back({{"oid", cell(oid)}, {"proname", name}});
  return rows;
}

SystemRows setting_rows(Catalog& catalog) {
  SystemRows rows;
  for (const auto& [name, value] : session::with_defaults(catalog.session().settings))
    rows.push_back({{"name", name}, {"setting", value}});
  return rows;
}

// It serves each table that has just one row.
SystemRows session_row(Catalog& catalog) {
  const SessionState& session = catalog.session();
  return {{{"datname", session.database}, {"rolname", session.user}, {"usename", session.user}}};
}

SystemRows object_name_rows(Catalog& catalog) {
  SystemRows rows;
  const auto add = [&](TypeId kind, Oid oid, const std::string& name, bool is_shown) {
    rows.push_back(
        {{"kind", cell(static_cast<Oid>(kind))}, {"oid", cell(oid)}, {"name", name}, {"is_shown", cell(is_shown)}});
  };
  for (const Relation& table : catalog.relations()) {
    const bool is_bare = catalog.is_on_search_path(table);
    add(TypeId::Regclass, table.oid, quote_ident(table.schema) + "." + quote_ident(table.name), !is_bare);
    add(TypeId::Regclass, table.oid, cel::quote_name(table.schema) + "." + cel::quote_name(table.name), false);
    if (is_bare) add(TypeId::Regclass, table.oid, quote_ident(table.name), true);
  }
  for (const auto& [oid, name] : catalog.schemas()) add(TypeId::Regnamespace, oid, quote_ident(name), true);
  for (const auto& [oid, name] : type_procedures()) add(TypeId::Regproc, oid, name, true);
  for (const TypeInfo& info : all_types()) {
    for (const std::string_view name : {info.name, info.sql_name})
      add(TypeId::Regtype, static_cast<Oid>(info.id), std::string(name), false);
  }
  return rows;
}

}  // namespace

std::vector<NamedObject> type_procedures() {
  std::vector<NamedObject> all = {{kArrayInput, "array_in"}, {kArrayReceive, "array_recv"}};
  for (const TypeInfo& info : all_types()) {
    all.push_back({input_procedure({info.id}), fmt::format("{}in", info.name)});
    all.push_back({receive_procedure({info.id}), fmt::format("{}recv", info.name)});
  }
  return all;
}

std::vector<SystemRow> system_rows(Catalog& catalog, std::string_view table) {
  static const std::map<std::string_view, SystemRows (*)(Catalog&)> kMakers = {
      {"character_sets", session_row},
      {"columns", column_rows},
      {kObjectNames, object_name_rows},
      {"pg_am", session_row},
      {"pg_attribute", attribute_rows},
      {"pg_class", class_rows},
      {"pg_database", session_row},
      {"pg_description", description_rows},
      {"pg_namespace", schema_rows},
      {"pg_proc", procedure_rows},
      {"pg_roles", session_row},
      {"pg_settings", setting_rows},
      {"pg_stat_user_tables", statistics_rows},
      {"pg_tables", table_rows},
      {"pg_tablespace", session_row},
      {"pg_type", type_rows},
      {"pg_user", session_row},
      {"role_table_grants", table_rows},
      {"schemata", schema_rows},
      {"table_privileges", table_rows},
      {"tables", table_rows},
  };
  return kMakers.contains(table) ? kMakers.at(table)(catalog) : SystemRows();
}

}  // namespace stipule::postgres
