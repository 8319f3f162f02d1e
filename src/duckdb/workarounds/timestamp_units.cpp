#include "duckdb/workarounds/timestamp_units.hpp"

#include <duckdb/common/operator/cast_operators.hpp>
#include <duckdb/common/vector_operations/unary_executor.hpp>
#include <duckdb/main/settings.hpp>

namespace stipule::db {
namespace {

bool instants_to_nanoseconds(Vector& source, Vector& result, idx_t count, duckdb::CastParameters& parameters) {
  bool all_fit = true;
  duckdb::UnaryExecutor::ExecuteWithNulls<std::int64_t, std::int64_t>(
      source, result, count, [&](std::int64_t micros, duckdb::ValidityMask& validity, idx_t row) {
        std::int64_t nanos = micros;
        if (!duckdb::Timestamp::IsFinite(duckdb::timestamp_t(micros)) || !__builtin_mul_overflow(micros, 1000, &nanos))
          return nanos;
        duckdb::HandleCastError::AssignError("a timestamp is out of the range of nanoseconds", parameters);
        validity.SetInvalid(row);
        all_fit = false;
        return nanos;
      });
  return all_fit;
}

bool names_two_timestamp_types(const std::string& message) {
  const auto names = [&](const char* type) { return message.find(type) != std::string::npos; };
  return names("TIMESTAMP WITH TIME ZONE") && (names("TIMESTAMP_NS") || names("TIMESTAMP_MS") || names("TIMESTAMP_S"));
}

}  // namespace

void register_timestamp_casts(duckdb::ExtensionLoader& loader) {
  loader.RegisterCastFunction(LogicalType::TIMESTAMP_TZ, LogicalType::TIMESTAMP_NS,
                              duckdb::BoundCastInfo(instants_to_nanoseconds));
}

void binding_mixed_timestamps(ClientContext& context, const std::function<void()>& bind) {
  try {
    return bind();
  } catch (const std::exception& exception) {
    const duckdb::ErrorData error(exception);
    if (error.Type() != duckdb::ExceptionType::BINDER || !names_two_timestamp_types(error.RawMessage())) throw;
  }
  context.config.user_settings.SetUserSetting(duckdb::OldImplicitCastingSetting::SettingIndex,
                                              duckdb::Value::BOOLEAN(true));
  bind();
  context.config.user_settings.ClearSetting(duckdb::OldImplicitCastingSetting::SettingIndex);
}

}  // namespace stipule::db
