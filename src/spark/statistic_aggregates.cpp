#include "spark/statistic_aggregates.hpp"

#include "base/strings.hpp"
#include "engine/table/manifest_builder.hpp"
#include "spark/file_scans.hpp"
#include "text/parse_value.hpp"

namespace stipule::spark {
namespace {

using cel::TypeKind;
using cel::Value;
using contract::Statistic;
using contract::StatisticMeasure;

StringList aggregates(const contract::Contract& contract, const Statistic& statistic, RuleWriter& sql) {
  if (!statistic.needs_scan()) return {};
  if (!statistic.argument) {
    const cel::Field& column = *cel::find_column(contract.schema, statistic.column);
    require_spark_type(column.type);
    return {fmt::format("count(DISTINCT {})", sql.column(column))};
  }
  const std::string value = sql.value(sql.folded(statistic.argument));
  const TypeKind kind = statistic.argument->type.kind;
  // Whole numbers are summed exactly, so that no order of the rows overflows on the way.
  const std::string sum =
      fmt::format("try_sum({})", kind == TypeKind::Double ? value : cast(value, rule_value_type(TypeKind::Decimal)));
  switch (statistic.measure) {
    case StatisticMeasure::Distinct: return {fmt::format("count(DISTINCT {})", value)};
    case StatisticMeasure::Sum: return {sum};
    case StatisticMeasure::Average: return {sum, fmt::format("count({})", value)};
    case StatisticMeasure::Median: return {fmt::format("percentile({}, 0.5D)", cast(value, "DOUBLE"))};
    default: break;
  }
  const std::string bound = fmt::format("{}({})", statistic.measure == StatisticMeasure::Min ? "min" : "max", value);
  return {base::is_any_of(kind, TypeKind::String, TypeKind::Bytes) ? fmt::format("hex({})", bound) : bound};
}

template <class T>
Value to_value(const std::optional<T>& value) {
  return value ? Value{*value} : Value();
}

Value parse_aggregate(const std::string& text, TypeKind kind) {
  if (base::is_any_of(kind, TypeKind::String, TypeKind::Bytes)) return to_value(base::unhex(base::lower(text)));
  if (kind == TypeKind::Decimal) return to_value(text::parse_decimal(text, cel::kMaxDecimalDigits, 0));
  if (kind == TypeKind::Double) return to_value(text::parse_double(text));
  return kind == TypeKind::Uint ? to_value(text::parse_uint(text)) : to_value(text::parse_int(text));
}

// The average is rounded in the same steps as DuckDB's.
Value average(const std::string& sum, std::int64_t count, const cel::Type& type) {
  if (type.kind == TypeKind::Double) return {text::parse_double(sum).value() / static_cast<double>(count)};
  const long double mean = static_cast<long double>(text::parse_decimal(sum, 38, 0).value()) / count;
  return {static_cast<double>(mean) / static_cast<double>(cel::power_of_ten<cel::Int128>(type.size))};
}

}  // namespace

StatisticAggregates::StatisticAggregates(const contract::Contract& contract, RuleWriter& sql, StringList& values) {
  for (const Statistic& statistic : contract.statistics) {
    const StringList expressions =
        with_refusal_context(fmt::format("`{}` statistic `{}`", contract.name, statistic.key),
                             {.contract = contract.name}, [&] { return aggregates(contract, statistic, sql); });
    if (!expressions.empty()) positions_.emplace_back(&statistic, values.size());
    values.insert(values.end(), expressions.begin(), expressions.end());
  }
}

void StatisticAggregates::read(const TextRows::value_type& row, storage::Manifest& manifest) const {
  for (const auto& [statistic, at] : positions_) {
    Value value;
    if (const auto& text = row.at(at)) {
      value = statistic->measure == StatisticMeasure::Average
                  ? average(*text, count_of(row.at(at + 1)), statistic->argument->type)
                  : parse_aggregate(*text, statistic->type.kind);
    }
    manifest.stats[statistic->key] = engine::statistic_value(value, statistic->type);
  }
}

}  // namespace stipule::spark
