// The functions that tell of the session and of its catalog.
#include "base/strings.hpp"
#include "postgres/catalog/system_tables.hpp"
#include "postgres/session/setting_definitions.hpp"
#include "postgres/sql/parser.hpp"
#include "postgres/translate/casts.hpp"
#include "postgres/translate/functions.hpp"
#include "postgres/translate/object_names.hpp"

namespace stipule::postgres {
namespace {

Term name_constant(const std::string& text) { return constant_term(TypeId::Name, text); }

Term current_setting(Context& context, const Terms& arguments) {
  const auto name = constant_of(arguments[0], "a setting's name");
  for (const auto& [known, value] : session::with_defaults(context.request.session.settings)) {
    if (name && base::lower(known) == base::lower(*name)) return constant_term(TypeId::Text, value);
  }
  if (!name || (arguments.size() > 1 && arguments[1].constant == "true")) return null_term({TypeId::Text});
  fail_sql(sqlstate::kUndefinedObject, "unrecognized configuration parameter \"{}\"", base::excerpt(*name));
}

Term set_config(Context& context, const Terms& arguments) {
  if (!context.may_assign) fail_unsupported("set_config must be a whole item of a SELECT that has no other clause");
  const auto name = constant_of(arguments[0], "a setting's name");
  const auto value = constant_of(arguments[1], "a setting's value");
  const bool is_local = constant_of(arguments[2], "is_local") == "true";
  if (name && !value && !context.request.parameters.empty())
    fail_unsupported("a setting's value cannot be null; use RESET");
  if (name && value) context.assignments.push_back({*name, *value, is_local});
  return arguments[1];
}

Terms existing_schemas(Context& context) {
  const std::vector<std::string>& path = context.request.session.search_path;
  Terms names;
  for (const std::string& name : path) {
    // Listing the schemas reads every contract.
    const auto exists = [&] {
      const std::vector<NamedObject> schemas = context.catalog.schemas();
      return base::find_by(schemas, &NamedObject::name, name) != nullptr;
    };
    if (name == kPublicSchema || exists()) names.push_back(name_constant(name));
  }
  return names;
}

Term current_schemas(Context& context, const Terms& arguments) {
  Terms names = existing_schemas(context);
  if (constant_of(arguments[0], "the argument of current_schemas") == "true" &&
      !base::contains(context.request.session.search_path, kSystemSchema))
    names.insert(names.begin(), name_constant(std::string(kSystemSchema)));
  Term array = name_constant("").array(fmt::format("CAST([{}] AS VARCHAR[])", joined_sql(names)));
  array.parts = std::move(names);
  return array;
}

Term table_is_visible(Context& context, const Terms& arguments) {
  std::string on_path = "NULL";
  std::string off_path = "NULL";
  for (const Relation& table : context.catalog.relations())
    (context.catalog.is_on_search_path(table) ? on_path : off_path) += fmt::format(", {}", table.oid);
  return term_of(TypeId::Bool, "CASE WHEN {0} IN ({1}) THEN true WHEN {0} IN ({2}) THEN false END", arguments[0].sql,
                 on_path, off_path);
}

Term description_of(const std::string& object, const std::string& column) {
  return term_of(TypeId::Text, "(SELECT _d.description FROM {} _d WHERE _d.objoid = {} AND _d.objsubid = {})",
                 system_table_sql("pg_description"), object, column);
}

// A caller may read all that they can see, and do nothing else.
Term has_privilege(Context& context, const Terms& arguments) {
  Terms known = arguments;
  for (Term& each : known) each = with_known_type(context, each);
  const std::string asked = constant_of(known.back(), "a privilege").value_or("");
  const auto is_held = [](const std::string& name) {
    return base::is_any_of(base::upper(base::trim(name)), "SELECT", "USAGE", "CONNECT", "MEMBER");
  };
  const Term& object = known[known.size() - 2];
  return term_of(TypeId::Bool, "CASE WHEN {} IS NOT NULL THEN {} END", object.sql,
                 std::ranges::any_of(base::split(asked, ','), is_held));
}

Term has_table_privilege(Context& context, const Terms& arguments) {
  const Term& table = arguments[arguments.size() - 2];
  if (table.constant && (table.is_unknown() || table.is_text())) cast(context, table, TypeId::Regclass);
  return has_privilege(context, arguments);
}

template <TypeId Kind>
Term object_or_null(Context& context, const Terms& arguments) {
  const auto name = constant_of(arguments[0], "the name to look for");
  const auto oid = name ? find_object(context, Kind, *name) : std::nullopt;
  return oid ? constant_term(Kind, std::to_string(*oid)) : null_term({Kind});
}

Term keywords(Context& /*context*/, const Terms& /*arguments*/) {
  return record_term({named(term_of(TypeId::Text, "unnest(['{}'])", fmt::join(reserved_words(), "', '")), "word"),
                      named(constant_term(TypeId::Char, "R"), "catcode")});
}

Term no_extensions(Context& /*context*/, const Terms& /*arguments*/) {
  const std::string none = "unnest(CAST([] AS VARCHAR[]))";
  return record_term({named({none, {TypeId::Name}}, "name"), named({none, {TypeId::Text}}, "default_version"),
                      named({none, {TypeId::Text}}, "comment")});
}

Term type_of_value(Context& /*context*/, const Terms& arguments) {
  const Term& value = arguments[0];
  Term type = constant_term(TypeId::Regtype, std::to_string(value.type.oid()));
  if (value.constant || value.is_null || value.table != 0) return type;
  // The value stays in the query, since an aggregate or a set in it decides how many rows there are.
  return term_of(TypeId::Regtype, "CASE WHEN {0} IS NULL THEN {1} ELSE {1} END", value.sql, type.sql);
}

Term session_user(Context& context, const Terms& /*arguments*/) { return name_constant(context.request.session.user); }

// There are no objects of the kinds that these ask about, and sizes would tell of hidden rows.
template <TypeId Result, bool IsArray = false>
Term nothing(Context& /*context*/, const Terms& /*arguments*/) {
  return null_term({Result, IsArray});
}

}  // namespace

Overloads catalog_functions() {
  return {
      {"version", "",
       [](Context&, const Terms&) {
         return constant_term(TypeId::Text,
                              fmt::format("PostgreSQL {} (stipule) on x86_64-pc-linux-gnu, 64-bit", kServerVersion));
       }},
      {"current_user current_role session_user user", "", session_user},
      {"pg_get_userbyid", "oid", session_user},
      {"current_database current_catalog", "",
       [](Context& context, const Terms&) { return name_constant(context.request.session.database); }},
      {"current_schema", "",
       [](Context& context, const Terms&) {
         const Terms names = existing_schemas(context);
         return names.empty() ? null_term({TypeId::Name}) : names[0];
       }},
      {"current_schemas", "bool", current_schemas},
      {"pg_backend_pid", "",
       [](Context& context, const Terms&) {
         return constant_term(TypeId::Int4, std::to_string(context.request.session.process_id));
       }},
      {"current_setting", "text", current_setting},
      {"current_setting", "text bool", current_setting},
      {"set_config", "text text bool", set_config},
      {"pg_client_encoding getdatabaseencoding", "", "name", "'UTF8'"},
      {"pg_encoding_to_char", "int4", "name", "!CASE WHEN {0} = 6 THEN 'UTF8' ELSE '' END"},
      {"pg_is_in_recovery", "", "bool", "false"},
      {"pg_my_temp_schema", "", "oid", "0"},
      {"pg_is_other_temp_schema pg_relation_is_publishable", "oid", "bool", "!false"},
      {"pg_advisory_unlock_all", "", "void", "''"},

      {"pg_typeof", "any", type_of_value},
      {"format_type", "oid int4", "text", "pg_format_type({0}, {1})"},
      {"to_regclass", "text", object_or_null<TypeId::Regclass>},
      {"to_regtype", "text", object_or_null<TypeId::Regtype>},
      {"to_regnamespace", "text", object_or_null<TypeId::Regnamespace>},
      {"pg_table_is_visible", "oid", table_is_visible},
      {"pg_type_is_visible pg_function_is_visible pg_collation_is_visible pg_operator_is_visible pg_opclass_is_visible "
       "pg_statistics_obj_is_visible",
       "oid", "bool", "!true"},
      {"obj_description shobj_description", "oid ...",
       [](Context&, const Terms& x) {
         const bool is_table = x.size() == 1 || x[1].constant.value_or("pg_class") == "pg_class";
         return is_table ? description_of(x[0].sql, "0") : null_term({TypeId::Text});
       }},
      {"col_description", "oid int4", [](Context&, const Terms& x) { return description_of(x[0].sql, x[1].sql); }},
      {"has_table_privilege has_any_column_privilege", "any any ...", has_table_privilege},
      {"has_column_privilege has_schema_privilege has_database_privilege has_function_privilege has_sequence_privilege "
       "has_type_privilege pg_has_role",
       "any any ...", has_privilege},
      {"pg_get_expr pg_get_indexdef pg_get_constraintdef pg_get_viewdef pg_get_ruledef pg_get_triggerdef "
       "pg_get_partkeydef pg_get_partition_constraintdef pg_get_serial_sequence pg_get_statisticsobjdef "
       "pg_get_statisticsobjdef_columns pg_get_functiondef pg_get_function_result pg_get_function_arguments "
       "pg_get_function_identity_arguments pg_tablespace_location",
       "any ...", nothing<TypeId::Text>},
      {"pg_indexam_has_property pg_index_column_has_property", "any ...", nothing<TypeId::Bool>},
      {"pg_relation_size pg_table_size pg_indexes_size pg_total_relation_size pg_database_size pg_stat_get_numscans",
       "any ...", nothing<TypeId::Int8>},
      {"pg_size_pretty", "any",
       [](Context&, const Terms& x) {
         return term_of(
             TypeId::Text,
             "CASE WHEN {} IS NOT NULL THEN CAST(pg_fail('0A000', 'sizes are not supported') AS VARCHAR) END",
             x[0].sql);
       }},
      {"setof:pg_get_keywords", "", keywords},
      {"setof:pg_available_extensions", "", no_extensions},
      {"setof:pg_partition_ancestors", "regclass", nothing<TypeId::Regclass, true>},
  };
}

}  // namespace stipule::postgres
