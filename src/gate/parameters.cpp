// A query's parameters enter its plan as constants, so the gate treats them as it does literals.
#include <duckdb/parser/statement/select_statement.hpp>

#include "base/strings.hpp"
#include "duckdb/value_conversion.hpp"
#include "gate/steps.hpp"

namespace stipule::gate {
namespace {

duckdb::Value parameter_value(Connection& connection, const Parameter& parameter) {
  auto type = cel::ColumnType::parse_stored(parameter.type);
  if (!type || !type->children.empty() || type->kind == cel::ColumnKind::Opaque ||
      type->kind == cel::ColumnKind::Embedding)
    fail_for_caller(ErrorCode::InvalidRequest, "a parameter cannot be of the type `{}`", base::excerpt(parameter.type));
  if (!parameter.text) return duckdb::Value();
  const bool is_bytes = type->kind == cel::ColumnKind::Binary;
  if (is_bytes) return duckdb::Value::BLOB_RAW(*parameter.text);
  const bool is_duration = type->kind == cel::ColumnKind::Duration;
  if (is_duration) type->scale = 6;
  Vector cell(connection.stored_type(*type), 1);
  if (!base::is_utf8(*parameter.text) || !parse_into(cell, 0, *parameter.text, *type))
    fail_for_caller(ErrorCode::InvalidRequest, "the parameter `{}` is not {}", base::excerpt(*parameter.text),
                    type->name());
  duckdb::Value value = cell.GetValue(0);
  // A duration is stored as a count, but a query sees an interval.
  if (is_duration) return duckdb::Value::INTERVAL(duckdb::Interval::FromMicro(value.GetValue<std::int64_t>()));
  // A small integer is an INTEGER, as a literal is, since many functions take no wider type.
  if (value.type() == LogicalType::BIGINT && std::in_range<std::int32_t>(value.GetValue<std::int64_t>()))
    return value.DefaultCastAs(LogicalType::INTEGER);
  return value;
}

}  // namespace

ParameterValues bind_parameters(Connection& connection, const duckdb::SQLStatement& statement,
                                const std::vector<Parameter>& supplied) {
  ParameterValues values;
  for (const Parameter& parameter : supplied)
    values.emplace(std::to_string(values.size() + 1),
                   duckdb::BoundParameterData(parameter_value(connection, parameter)));
  const auto& declared_parameters = statement.named_param_map;
  if (declared_parameters.size() != values.size() ||
      !std::ranges::all_of(declared_parameters, [&](const auto& each) { return values.contains(each.first); })) {
    fail_for_caller(ErrorCode::InvalidRequest,
                    "the query has {}, and is given {}; they are written `?`, or `$1`, `$2` and so on",
                    base::pluralize(std::ssize(declared_parameters), "parameter"), supplied.size());
  }
  return values;
}

ParameterValues placeholder_parameters(duckdb::Planner& planner, const duckdb::SQLStatement& statement,
                                       std::vector<Column>& described) {
  planner.CreatePlan(statement.Copy());
  ParameterValues values;
  while (values.size() < statement.named_param_map.size()) {
    const std::string name = std::to_string(values.size() + 1);
    if (!statement.named_param_map.contains(name))
      fail_for_caller(ErrorCode::InvalidRequest, "parameters are written `?`, or `$1`, `$2` and so on");
    const auto found = planner.value_map.find(name);
    const bool is_known = found != planner.value_map.end() && found->second->return_type.IsComplete();
    const LogicalType type = is_known ? found->second->return_type : LogicalType(LogicalType::VARCHAR);
    const cel::ColumnType column_type = column_type_of(type);
    const bool is_text = base::is_any_of(column_type.kind, cel::ColumnKind::Opaque, cel::ColumnKind::Map);
    described.push_back({"$" + name, is_text ? "utf8" : column_type.name()});
    values.emplace(name, duckdb::BoundParameterData(is_known ? duckdb::Value(type) : duckdb::Value()));
  }
  return values;
}

}  // namespace stipule::gate
