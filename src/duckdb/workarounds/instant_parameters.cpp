#include "duckdb/workarounds/instant_parameters.hpp"

#include "base/strings.hpp"

namespace stipule::db {

bool is_instant_parameter(const ParameterValues::value_type& parameter) {
  return parameter.second.GetValue().type().id() == LogicalTypeId::TIMESTAMP_TZ;
}

void coerce_instant_parameters(ParameterValues& values, const ParameterValues& placeholders) {
  using enum LogicalTypeId;
  for (auto& each : values) {
    const LogicalTypeId inferred = placeholders.at(each.first).GetValue().type().id();
    if (!is_instant_parameter(each) || !base::is_any_of(inferred, TIMESTAMP_NS, TIMESTAMP_MS, TIMESTAMP_SEC)) continue;
    const duckdb::timestamp_t time(each.second.GetValue().GetValueUnsafe<std::int64_t>());
    each.second = duckdb::BoundParameterData(duckdb::Value::TIMESTAMP(time));
  }
}

}  // namespace stipule::db
