// Conversions between a user's values and the cells of a typed column. SQL's casts round and truncate, so each is
// checked.
#include "base/clock.hpp"
#include "base/json.hpp"
#include "base/strings.hpp"
#include "duckdb/connection.hpp"
#include "duckdb/scan/edited_rows.hpp"
#include "duckdb/value_conversion.hpp"
#include "geo/geometry_reader.hpp"
#include "text/numbers.hpp"
#include "text/times.hpp"

namespace stipule::db {
namespace {

using duckdb::Value;
using Kind = CellValue::Kind;
using MaybeValue = std::optional<Value>;

Kind value_kind_of(const LogicalType& type) {
  static const std::map<std::string, Kind> kKinds = {
      {"integer", Kind::Integer}, {"number", Kind::Number},     {"boolean", Kind::Boolean},   {"date", Kind::Date},
      {"time", Kind::Time},       {"datetime", Kind::Datetime}, {"duration", Kind::Duration}, {"binary", Kind::Bytes},
      {"array", Kind::Json},      {"object", Kind::Json},       {"string", Kind::Text}};
  return kKinds.at(schema_type(type));
}

// A string need only be non-null afterwards, since it may have become a date or the like, which is written differently.
bool survives_cast(const nlohmann::json& input, const nlohmann::json& result) {
  if (input.is_string()) return !result.is_null();
  if (!input.is_structured()) return input == result || (input.is_number_float() && result.is_number_float());
  if (input.type() != result.type() || (input.is_array() && input.size() != result.size())) return false;
  std::size_t index = 0;
  return std::ranges::all_of(input.items(), [&](const auto& item) {
    if (input.is_array()) return survives_cast(item.value(), result[index++]);
    return result.contains(item.key()) && survives_cast(item.value(), result[item.key()]);
  });
}

class CellConverter {
 public:
  CellConverter(const Session& session, const std::string& sql_type)
      : context_(session.connection()->context()), type_(session.connection()->parse_type(sql_type)) {}

  [[nodiscard]] MaybeValue encode(const CellValue& input) const {
    const Kind target = value_kind_of(type_);
    if (type_.id() == LogicalTypeId::GEOMETRY)
      return cast(geo::GeometryReader().wkt({input.text, input.kind == Kind::Bytes}));
    if (input.kind == Kind::Bytes)
      return target == Kind::Bytes ? MaybeValue(Value::BLOB_RAW(input.text)) : std::nullopt;
    const auto is_input_kind = [&](auto... kinds) { return base::is_any_of(input.kind, Kind::Text, kinds...); };
    switch (target) {
      case Kind::Integer:
      case Kind::Number: return is_input_kind(Kind::Integer, Kind::Number) ? number(input) : std::nullopt;
      case Kind::Boolean: return base::is_any_of(input.text, "true", "false") ? cast(input.text) : std::nullopt;
      case Kind::Date:
      case Kind::Datetime: return moment(input.text, text::TimeKind::Datetime);
      case Kind::Time: return moment(input.text, text::TimeKind::Time);
      case Kind::Duration: return period(input.text);
      case Kind::Json: return is_input_kind(Kind::Json) ? nested(input.text) : std::nullopt;
      case Kind::Bytes: return is_input_kind() ? MaybeValue(Value::BLOB_RAW(input.text)) : std::nullopt;
      default: return cast(input.text);
    }
  }

  [[nodiscard]] CellValue decode(const std::string& text) const {
    const Kind kind = value_kind_of(type_);
    if (!base::is_any_of(kind, Kind::Datetime, Kind::Duration, Kind::Json, Kind::Bytes)) return {kind, text};
    const Value value = Value(text).CastAs(context_, type_);
    if (kind == Kind::Datetime) return {kind, duckdb::StringUtil::Replace(text, " ", "T")};
    if (kind == Kind::Duration) return {kind, period_text(duckdb::IntervalValue::Get(value))};
    return {kind, kind == Kind::Json ? json_of(value) : duckdb::StringValue::Get(value)};
  }

  [[nodiscard]] std::string text_of(const Value& value) const {
    return duckdb::StringValue::Get(value.CastAs(context_, LogicalType::VARCHAR));
  }

 private:
  [[nodiscard]] MaybeValue cast(const Value& value, const LogicalType& type) const {
    Value result;
    std::string fault;
    return value.TryCastAs(context_, type, result, &fault) && !result.IsNull() ? MaybeValue(result) : std::nullopt;
  }
  [[nodiscard]] MaybeValue cast(const std::string& text) const { return cast(Value(text), type_); }
  [[nodiscard]] std::string json_of(const Value& value) const {
    return duckdb::StringValue::Get(value.CastAs(context_, LogicalType::JSON()));
  }

  [[nodiscard]] MaybeValue number(const CellValue& input) const {
    const auto exact = text::BigDecimal::parse(input.text);
    if (!exact) return type_.IsFloating() ? cast(input.text) : std::nullopt;
    const MaybeValue value = cast(type_.IsFloating() ? input.text : exact->text());
    const auto result = value ? text::BigDecimal::parse(text_of(*value)) : std::nullopt;
    // A fraction is always the nearest float.
    return result && (result == exact || (type_.IsFloating() && input.kind != Kind::Integer)) ? value : std::nullopt;
  }

  // A zone may be given or dropped only where it is UTC.
  [[nodiscard]] MaybeValue moment(const std::string& input, text::TimeKind kind) const {
    const auto read = [&](const std::string& text) {
      const auto found = text::parse_temporal(text, kind, "any");
      return found || kind == text::TimeKind::Time ? found : text::parse_temporal(text, text::TimeKind::Date, "any");
    };
    const auto target = read(input);
    const MaybeValue value = target ? cast(text::format_temporal(*target, kind, "default")) : std::nullopt;
    const auto result = value ? read(text_of(*value)) : std::nullopt;
    return result && result->micros == target->micros && result->picos == target->picos ? value : std::nullopt;
  }

  static MaybeValue period(const std::string& input) {
    const auto span = text::parse_iso_duration(input);
    if (!span || span->picos != 0) return std::nullopt;
    return Value::INTERVAL(static_cast<std::int32_t>(span->months),
                           static_cast<std::int32_t>(span->micros / base::kMicrosPerDay),
                           span->micros % base::kMicrosPerDay);
  }

  [[nodiscard]] MaybeValue nested(const std::string& input) const {
    const MaybeValue json = cast(Value(input), LogicalType::JSON());
    const MaybeValue value = json ? cast(*json, type_) : std::nullopt;
    const auto parsed = [](const std::string& text) { return nlohmann::json::parse(text, nullptr, false); };
    return value && survives_cast(parsed(input), parsed(json_of(*value))) ? value : std::nullopt;
  }

  ClientContext& context_;
  LogicalType type_;
};

}  // namespace

std::optional<text::EditedCell> encode_cell(const Session& session, const std::string& sql_type,
                                            const CellValue& value) {
  if (value.kind == Kind::Null) return text::EditedCell();
  return session.connection()->translating_errors([&]() -> std::optional<text::EditedCell> {
    const CellConverter converter(session, sql_type);
    const MaybeValue typed = converter.encode(value);
    if (!typed) return std::nullopt;
    return text::EditedCell{converter.text_of(*typed), text::CellKind::Text};
  });
}

CellValue decode_cell(const Session& session, const std::string& sql_type, const text::EditedCell& cell) {
  if (cell.kind == text::CellKind::Null) return {};
  return session.connection()->translating_errors([&] { return CellConverter(session, sql_type).decode(cell.text); });
}

}  // namespace stipule::db
