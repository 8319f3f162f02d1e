// The native functions that add noise. None can raise an error that depends on a noised value.
#include <cmath>

#include "duckdb/bound_expressions.hpp"
#include "privacy/releases.hpp"

namespace stipule::privacy {
namespace {

using duckdb::AggregateInputData;
using duckdb::FunctionData;
using duckdb::PhysicalType;
using duckdb::UnifiedVectorFormat;

constexpr const char* kAggregateName = "stipule_noised";

std::shared_ptr<Release> release_in(duckdb::ExpressionState& state, const Vector& handle) {
  return Connection::of(state.GetContext()).object<Release>(handle.GetValue(0));
}

struct NoiseBindData : FunctionData {
  Connection* connection = nullptr;
  std::shared_ptr<Release> release;
  std::int64_t rows_to_track = 0;
  std::shared_ptr<std::vector<std::atomic<std::uint64_t>>> rows_seen;

  [[nodiscard]] duckdb::unique_ptr<FunctionData> Copy() const override {
    return duckdb::make_uniq<NoiseBindData>(*this);
  }
  [[nodiscard]] bool Equals(const FunctionData& other) const override {
    return release == other.Cast<NoiseBindData>().release;
  }
};

duckdb::unique_ptr<FunctionData> bind_noise(ClientContext& context, std::size_t handle, std::int64_t rows_to_track) {
  auto bound = duckdb::make_uniq<NoiseBindData>();
  bound->connection = &Connection::of(context);
  bound->release = bound->connection->object<Release>(duckdb::Value::UBIGINT(handle));
  bound->rows_to_track = rows_to_track;
  return bound;
}

// DuckDB aligns a state to 8 bytes only.
struct [[gnu::packed]] NoisedSum {
  Int128 steps;
  bool has_rows;
};

// This error is safe to raise: which rows come twice depends only on columns without noise.
void refuse_repeated_rows(const NoiseBindData& bound, Vector& numbers, idx_t count) {
  UnifiedVectorFormat rows;
  numbers.ToUnifiedFormat(count, rows);
  for (idx_t i = 0; i < count; ++i) {
    const idx_t at = rows.sel->get_index(i);
    if (!rows.validity.RowIsValid(at)) continue;
    const auto row = static_cast<std::uint64_t>(UnifiedVectorFormat::GetData<std::int64_t>(rows)[at]);
    const std::uint64_t bit = std::uint64_t{1} << (row % 64);
    if ((bound.rows_seen->at(row / 64).fetch_or(bit, std::memory_order_relaxed) & bit) == 0) continue;
    bound.connection->in_callback([&] {
      fail_for_caller(
          ErrorCode::Refused,
          "`{}` of `{}` has noise, and this query repeats its rows before it adds them up; join on a key that is "
          "unique in the other table, or aggregate first",
          bound.release->column, bound.release->contract);
    });
  }
}

template <class T, class Totals, class Steps>
void add_values(Vector& input, idx_t count, const Totals& total_of, const Steps& steps_of) {
  UnifiedVectorFormat values;
  input.ToUnifiedFormat(count, values);
  const T* data = UnifiedVectorFormat::GetData<T>(values);
  if (values.validity.AllValid() && !values.sel->IsSet()) {
    for (idx_t i = 0; i < count; ++i) *total_of(i) = {total_of(i)->steps + steps_of(data[i]), true};
    return;
  }
  for (idx_t i = 0; i < count; ++i) {
    const idx_t at = values.sel->get_index(i);
    *total_of(i) = {total_of(i)->steps + (values.validity.RowIsValid(at) ? steps_of(data[at]) : 0), true};
  }
}

template <class Totals>
void add_rows(Vector* inputs, const NoiseBindData& bound, idx_t input_count, idx_t count, const Totals& total_of) {
  if (input_count > 1) refuse_repeated_rows(bound, inputs[1], count);
  const Release& release = *bound.release;
  if (release.kind == ReleaseKind::Count && !release.limits) {
    add_values<double>(inputs[0], count, total_of, [](double) { return std::int64_t{1}; });
  } else if (inputs[0].GetType().id() == LogicalTypeId::BIGINT) {
    add_values<std::int64_t>(inputs[0], count, total_of,
                             [max_value = static_cast<std::int64_t>(release.group_bound())](std::int64_t value) {
                               return std::min(std::max(value, -max_value), max_value);
                             });
  } else {
    add_values<double>(
        inputs[0], count, total_of, [max_value = release.bound, factor = release.steps_per_unit](double value) {
          const double steps = std::isnan(value) ? 0 : std::min(std::max(value * factor, -max_value), max_value);
          return static_cast<std::int64_t>(steps + std::copysign(0.5, steps));
        });
  }
}

void update_groups(Vector* inputs, AggregateInputData& data, idx_t input_count, Vector& states, idx_t count) {
  UnifiedVectorFormat format;
  states.ToUnifiedFormat(count, format);
  NoisedSum* const* totals = UnifiedVectorFormat::GetData<NoisedSum*>(format);
  const auto& bound = data.bind_data->Cast<NoiseBindData>();
  if (format.sel->IsSet())
    return add_rows(inputs, bound, input_count, count, [&](idx_t i) { return totals[format.sel->get_index(i)]; });
  add_rows(inputs, bound, input_count, count, [totals](idx_t i) { return totals[i]; });
}

void update_one(Vector* inputs, AggregateInputData& data, idx_t input_count, duckdb::data_ptr_t state, idx_t count) {
  add_rows(inputs, data.bind_data->Cast<NoiseBindData>(), input_count, count,
           [state](idx_t) { return reinterpret_cast<NoisedSum*>(state); });
}

struct NoisedSumOperation {
  template <class State>
  static void Initialize(State& total) {
    total = {};
  }

  template <class State, class Operation>
  static void Combine(const State& from, State& to, AggregateInputData& /*data*/) {
    to = {to.steps + from.steps, to.has_rows || from.has_rows};
  }

  // A sum is null only if it has no rows at all. Whether all its values are null is itself protected, and under
  // `private` so is whether it has rows.
  template <class T, class State>
  static void Finalize(State& total, T& result, duckdb::AggregateFinalizeData& data) {
    Release& release = *data.input.bind_data->Cast<NoiseBindData>().release;
    if (!total.has_rows && release.kind == ReleaseKind::Sum && !release.limits) return data.ReturnNull();
    RandomBits bits(release.key, release.streams_used++);
    result = static_cast<double>(total.steps + release.noise.value().draw(bits)) / release.steps_per_unit;
  }
};

void average(DataChunk& input, duckdb::ExpressionState& state, Vector& result) {
  const auto release = release_in(state, input.data[2]);
  duckdb::BinaryExecutor::Execute<double, double, double>(
      input.data[0], input.data[1], result, input.size(), [&](double sum, double count) {
        double least = release->least_divisor;
        while (count < least && !release->least_divisor.compare_exchange_weak(least, count)) {
        }
        return std::clamp(release->center + (sum / std::max(count, 1.0)), release->bounds[0], release->bounds[1]);
      });
}

void test_threshold(DataChunk& input, duckdb::ExpressionState& state, Vector& result) {
  const auto threshold = static_cast<double>(release_in(state, input.data[1])->threshold);
  duckdb::UnaryExecutor::Execute<double, bool>(input.data[0], result, input.size(),
                                               [&](double count) { return count >= threshold; });
}

template <class T>
void add_row_noise(DataChunk& input, const Release& release, Vector& result) {
  const LogicalType& type = result.GetType();
  Int128 max_value = 0;
  if (type.id() == LogicalTypeId::DECIMAL) {
    for (int digit = 0; digit < duckdb::DecimalType::GetWidth(type); ++digit) max_value = (10 * max_value) + 9;
  }
  duckdb::BinaryExecutor::Execute<T, std::int64_t, T>(
      input.data[0], input.data[1], result, input.size(), [&](T value, std::int64_t row) {
        RandomBits bits(release.key, static_cast<std::uint64_t>(row));
        const Int128 noise = release.noise.value().draw(bits);
        if constexpr (std::is_floating_point_v<T>) {
          // Both terms are exact, so the rounded sum tells no more than the exact one.
          const long double steps = std::nearbyint(static_cast<long double>(value) * release.steps_per_unit) +
                                    static_cast<long double>(noise);
          const long double limit = std::numeric_limits<T>::max();
          return std::isfinite(value) ? static_cast<T>(std::clamp(steps / release.steps_per_unit, -limit, limit))
                                      : value;
        } else if constexpr (std::is_same_v<T, duckdb::hugeint_t>) {
          const Int128 sum =
              std::clamp((static_cast<Int128>(value.upper) << 64) + value.lower + noise, -max_value, max_value);
          return T(static_cast<std::int64_t>(sum >> 64), static_cast<std::uint64_t>(sum));
        } else {
          return static_cast<T>(max_value > 0 ? std::clamp(value + noise, -max_value, max_value)
                                              : std::clamp<Int128>(value + noise, std::numeric_limits<T>::min(),
                                                                   std::numeric_limits<T>::max()));
        }
      });
}

void row_noise(DataChunk& input, duckdb::ExpressionState& state, Vector& result) {
  const auto release = release_in(state, input.data[2]);
  switch (result.GetType().InternalType()) {
    case PhysicalType::INT8: return add_row_noise<std::int8_t>(input, *release, result);
    case PhysicalType::INT16: return add_row_noise<std::int16_t>(input, *release, result);
    case PhysicalType::INT32: return add_row_noise<std::int32_t>(input, *release, result);
    case PhysicalType::INT64: return add_row_noise<std::int64_t>(input, *release, result);
    case PhysicalType::INT128: return add_row_noise<duckdb::hugeint_t>(input, *release, result);
    case PhysicalType::UINT8: return add_row_noise<std::uint8_t>(input, *release, result);
    case PhysicalType::UINT16: return add_row_noise<std::uint16_t>(input, *release, result);
    case PhysicalType::UINT32: return add_row_noise<std::uint32_t>(input, *release, result);
    case PhysicalType::UINT64: return add_row_noise<std::uint64_t>(input, *release, result);
    case PhysicalType::FLOAT: return add_row_noise<float>(input, *release, result);
    default: return add_row_noise<double>(input, *release, result);
  }
}

}  // namespace

ExpressionPtr noised_aggregate(ClientContext& context, const Release& release, ExpressionPtr value, ExpressionPtr row,
                               ExpressionPtr filter, std::int64_t stored_rows) {
  const bool is_whole =
      release.kind == ReleaseKind::Sum && value->return_type.IsIntegral() && release.steps_per_unit == 1 &&
      duckdb::GetTypeIdSize(value->return_type.InternalType()) <= (value->return_type.IsSigned() ? 8 : 4);
  Expressions arguments = list_of(duckdb::BoundCastExpression::AddCastToType(
      context, std::move(value), is_whole || release.limits ? LogicalType::BIGINT : LogicalType::DOUBLE));
  const std::int64_t rows_to_track = row ? stored_rows : 0;
  if (row) arguments.push_back(std::move(row));
  auto aggregate = bind_aggregate(context, kAggregateName, std::move(arguments), std::move(filter));
  aggregate->bind_info = bind_noise(context, release.handle, rows_to_track);
  return aggregate;
}

ExpressionPtr reaches_threshold(ClientContext& context, const Release& release, ExpressionPtr count) {
  return call_of(context, "stipule_reaches", std::move(count), handle_constant(release.handle));
}

ExpressionPtr noised_average(ClientContext& context, const Release& release, ExpressionPtr sum, ExpressionPtr count) {
  return call_of(context, "stipule_average", std::move(sum), std::move(count), handle_constant(release.handle));
}

Release* claim_noised_aggregate(Expression& expression) {
  auto& aggregate = expression.Cast<duckdb::BoundAggregateExpression>();
  if (aggregate.function.name != kAggregateName) return nullptr;
  auto& bound = aggregate.bind_info->Cast<NoiseBindData>();
  bound.rows_seen = std::make_shared<std::vector<std::atomic<std::uint64_t>>>((bound.rows_to_track / 64) + 1);
  return bound.release.get();
}

void register_noise_functions(duckdb::ExtensionLoader& loader) {
  using duckdb::AggregateFunction;
  AggregateFunction noised(kAggregateName, {}, LogicalType::DOUBLE, AggregateFunction::StateSize<NoisedSum>,
                           AggregateFunction::StateInitialize<NoisedSum, NoisedSumOperation>, update_groups,
                           AggregateFunction::StateCombine<NoisedSum, NoisedSumOperation>,
                           AggregateFunction::StateFinalize<NoisedSum, double, NoisedSumOperation>,
                           duckdb::FunctionNullHandling::SPECIAL_HANDLING, update_one);
  noised.varargs = LogicalType::ANY;
  noised.order_dependent = duckdb::AggregateOrderDependent::NOT_ORDER_DEPENDENT;
  // The optimiser copies a CTE by serialising it.
  noised.serialize = [](duckdb::Serializer& out, const duckdb::optional_ptr<FunctionData> data,
                        const AggregateFunction&) {
    out.WriteProperty<idx_t>(100, "release", data->Cast<NoiseBindData>().release->handle);
    out.WriteProperty(101, "rows_to_watch", data->Cast<NoiseBindData>().rows_to_track);
  };
  noised.deserialize = [](duckdb::Deserializer& in, AggregateFunction&) {
    const auto handle = in.ReadProperty<idx_t>(100, "release");
    return bind_noise(in.Get<ClientContext&>(), handle, in.ReadProperty<std::int64_t>(101, "rows_to_watch"));
  };
  loader.RegisterFunction(noised);

  loader.RegisterFunction(duckdb::ScalarFunction("stipule_average",
                                                 {LogicalType::DOUBLE, LogicalType::DOUBLE, LogicalType::UBIGINT},
                                                 LogicalType::DOUBLE, average));
  loader.RegisterFunction(duckdb::ScalarFunction("stipule_reaches", {LogicalType::DOUBLE, LogicalType::UBIGINT},
                                                 LogicalType::BOOLEAN, test_threshold));
  loader.RegisterFunction(duckdb::ScalarFunction("stipule_row_noise",
                                                 {LogicalType::ANY, LogicalType::BIGINT, LogicalType::UBIGINT},
                                                 LogicalType::ANY, row_noise, bind_as_first_argument));
}

}  // namespace stipule::privacy
