// Between a user's values and the cells of a typed column. SQL's casts round and cut, so each is checked.
#include "base/clock.hpp"
#include "base/json.hpp"
#include "base/strings.hpp"
#include "duckdb/connection.hpp"
#include "duckdb/scan/edited_rows.hpp"
#include "duckdb/value_conversion.hpp"
#include "geo/geometry.hpp"
#include "text/numbers.hpp"
#include "text/times.hpp"

namespace stipule::db {
namespace {

using duckdb::Value;
using Kind = CellValue::Kind;
using Maybe = std::optional<Value>;

Kind kind_of(const LogicalType& type) {
  static const std::map<std::string, Kind> kKinds = {
      {"integer", Kind::Integer}, {"number", Kind::Number},     {"boolean", Kind::Boolean},   {"date", Kind::Date},
      {"time", Kind::Time},       {"datetime", Kind::Datetime}, {"duration", Kind::Duration}, {"binary", Kind::Bytes},
      {"array", Kind::Json},      {"object", Kind::Json},       {"string", Kind::Text}};
  return kKinds.at(schema_type(type));
}

// Texts may have become dates and the like, which are spelt otherwise.
bool is_kept(const nlohmann::json& given, const nlohmann::json& kept) {
  if (given.is_string()) return !kept.is_null();
  if (!given.is_structured()) return given == kept || (given.is_number_float() && kept.is_number_float());
  if (given.type() != kept.type() || (given.is_array() && given.size() != kept.size())) return false;
  std::size_t index = 0;
  return std::ranges::all_of(given.items(), [&](const auto& item) {
    if (given.is_array()) return is_kept(item.value(), kept[index++]);
    return kept.contains(item.key()) && is_kept(item.value(), kept[item.key()]);
  });
}

class Converter {
 public:
  Converter(const Session& session, const std::string& sql_type)
      : context_(session.connection()->context()), type_(session.connection()->type_named(sql_type)) {}

  [[nodiscard]] Maybe typed(const CellValue& given) const {
    const Kind wanted = kind_of(type_);
    if (type_.id() == LogicalTypeId::GEOMETRY) return cast(geo::Shapes().wkt({given.text, given.kind == Kind::Bytes}));
    if (given.kind == Kind::Bytes) return wanted == Kind::Bytes ? Maybe(Value::BLOB_RAW(given.text)) : std::nullopt;
    const auto is_given = [&](auto... kinds) { return base::is_any_of(given.kind, Kind::Text, kinds...); };
    switch (wanted) {
      case Kind::Integer:
      case Kind::Number: return is_given(Kind::Integer, Kind::Number) ? number(given) : std::nullopt;
      case Kind::Boolean: return base::is_any_of(given.text, "true", "false") ? cast(given.text) : std::nullopt;
      case Kind::Date:
      case Kind::Datetime: return moment(given.text, text::TimeKind::Datetime);
      case Kind::Time: return moment(given.text, text::TimeKind::Time);
      case Kind::Duration: return period(given.text);
      case Kind::Json: return is_given(Kind::Json) ? nested(given.text) : std::nullopt;
      case Kind::Bytes: return is_given() ? Maybe(Value::BLOB_RAW(given.text)) : std::nullopt;
      default: return cast(given.text);
    }
  }

  [[nodiscard]] CellValue standard(const std::string& text) const {
    const Kind kind = kind_of(type_);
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
  [[nodiscard]] Maybe cast(const Value& value, const LogicalType& type) const {
    Value result;
    std::string fault;
    return value.TryCastAs(context_, type, result, &fault) && !result.IsNull() ? Maybe(result) : std::nullopt;
  }
  [[nodiscard]] Maybe cast(const std::string& text) const { return cast(Value(text), type_); }
  [[nodiscard]] std::string json_of(const Value& value) const {
    return duckdb::StringValue::Get(value.CastAs(context_, LogicalType::JSON()));
  }

  [[nodiscard]] Maybe number(const CellValue& given) const {
    const auto exact = text::Decimal::parse(given.text);
    if (!exact) return type_.IsFloating() ? cast(given.text) : std::nullopt;
    const Maybe value = cast(type_.IsFloating() ? given.text : exact->text());
    const auto kept = value ? text::Decimal::parse(text_of(*value)) : std::nullopt;
    // A fraction is always the nearest float.
    return kept && (kept == exact || (type_.IsFloating() && given.kind != Kind::Integer)) ? value : std::nullopt;
  }

  // A zone may be given or dropped only where it is UTC.
  [[nodiscard]] Maybe moment(const std::string& given, text::TimeKind kind) const {
    const auto read = [&](const std::string& text) {
      const auto found = text::parse_moment(text, kind, "any");
      return found || kind == text::TimeKind::Time ? found : text::parse_moment(text, text::TimeKind::Date, "any");
    };
    const auto wanted = read(given);
    const Maybe value = wanted ? cast(text::format_moment(*wanted, kind, "default")) : std::nullopt;
    const auto kept = value ? read(text_of(*value)) : std::nullopt;
    return kept && kept->micros == wanted->micros && kept->picos == wanted->picos ? value : std::nullopt;
  }

  static Maybe period(const std::string& given) {
    const auto span = text::parse_period(given);
    if (!span || span->picos != 0) return std::nullopt;
    return Value::INTERVAL(static_cast<std::int32_t>(span->months),
                           static_cast<std::int32_t>(span->micros / base::kMicrosPerDay),
                           span->micros % base::kMicrosPerDay);
  }

  [[nodiscard]] Maybe nested(const std::string& given) const {
    const Maybe json = cast(Value(given), LogicalType::JSON());
    const Maybe value = json ? cast(*json, type_) : std::nullopt;
    const auto parsed = [](const std::string& text) { return nlohmann::json::parse(text, nullptr, false); };
    return value && is_kept(parsed(given), parsed(json_of(*value))) ? value : std::nullopt;
  }

  ClientContext& context_;
  LogicalType type_;
};

}  // namespace

std::optional<text::OwnCell> own_cell(const Session& session, const std::string& sql_type, const CellValue& value) {
  if (value.kind == Kind::Null) return text::OwnCell();
  return session.connection()->guarded([&]() -> std::optional<text::OwnCell> {
    const Converter converter(session, sql_type);
    const Maybe typed = converter.typed(value);
    if (!typed) return std::nullopt;
    return text::OwnCell{converter.text_of(*typed), text::CellKind::Text};
  });
}

CellValue value_of(const Session& session, const std::string& sql_type, const text::OwnCell& cell) {
  if (cell.kind == text::CellKind::Null) return {};
  return session.connection()->guarded([&] { return Converter(session, sql_type).standard(cell.text); });
}

}  // namespace stipule::db
