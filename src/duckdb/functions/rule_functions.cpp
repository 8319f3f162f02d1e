// The native vector functions that rules are written in. Callers can name none. Only `stipule_misfit`, for released
// rows, and `stipule_inexact_cast`, for a write's input, can raise an error.
#include <bit>
#include <limits>

#include "cel/kernels.hpp"
#include "cel/regex.hpp"
#include "duckdb/connection.hpp"

namespace stipule::db {
namespace {

namespace kernels = cel::kernels;
using duckdb::ExpressionState;
using duckdb::ScalarFunction;
using duckdb::string_t;
using duckdb::ValidityMask;

template <class T>
struct WithoutOptional {
  using Type = T;
};
template <class T>
struct WithoutOptional<std::optional<T>> {
  using Type = T;
};

template <class T>
constexpr bool kIsText =
    std::is_same_v<T, kernels::Text> || std::is_same_v<T, kernels::Bytes> || std::is_same_v<T, std::string>;
template <class T>
constexpr bool kIsDecimal = std::is_same_v<typename WithoutOptional<T>::Type, cel::Int128>;

template <class T>
using Physical =
    std::conditional_t<kIsText<T>, string_t,
                       std::conditional_t<kIsDecimal<T>, duckdb::hugeint_t, typename WithoutOptional<T>::Type>>;

template <class T>
LogicalType sql_type() {
  if constexpr (std::is_same_v<T, kernels::Bytes>) return LogicalType::BLOB;
  if constexpr (kIsText<T>) return LogicalType::VARCHAR;
  if constexpr (kIsDecimal<T>) return LogicalType::DECIMAL(cel::kMaxDecimalDigits, 0);
  if constexpr (std::is_same_v<Physical<T>, bool>) return LogicalType::BOOLEAN;
  if constexpr (std::is_same_v<Physical<T>, double>) return LogicalType::DOUBLE;
  return std::is_signed_v<Physical<T>> ? LogicalType::BIGINT : LogicalType::UBIGINT;
}

template <class T>
T argument(const Physical<T>& value) {
  if constexpr (kIsText<T>) {
    return T{std::string_view(value.GetData(), value.GetSize())};
  } else {
    return std::bit_cast<T>(value);
  }
}

template <auto Function, class Result, class... Args>
void run_kernel(DataChunk& input, ExpressionState& /*state*/, Vector& result) {
  const auto apply = [&](Physical<Args>... values, ValidityMask& mask, idx_t row) -> Physical<Result> {
    const Result value = Function(argument<Args>(values)...);
    if constexpr (kernels::kIsOptional<Result>) {
      if (!value) mask.SetInvalid(row);
      return std::bit_cast<Physical<Result>>(value.value_or(0));
    } else if constexpr (kIsText<Result>) {
      return duckdb::StringVector::AddString(result, value.data(), value.size());
    } else {
      return std::bit_cast<Physical<Result>>(value);
    }
  };
  auto& columns = input.data;
  if constexpr (sizeof...(Args) == 1) {
    duckdb::UnaryExecutor::ExecuteWithNulls<Physical<Args>..., Physical<Result>>(columns[0], result, input.size(),
                                                                                 apply);
  } else if constexpr (sizeof...(Args) == 2) {
    duckdb::BinaryExecutor::ExecuteWithNulls<Physical<Args>..., Physical<Result>>(columns[0], columns[1], result,
                                                                                  input.size(), apply);
  } else {
    duckdb::TernaryExecutor::ExecuteWithNulls<Physical<Args>..., Physical<Result>>(columns[0], columns[1], columns[2],
                                                                                   result, input.size(), apply);
  }
}

template <auto Function, class Result, class... Args>
ScalarFunction kernel_function(const std::string& name, Result (* /*signature*/)(Args...)) {
  return {"stipule_" + name, {sql_type<Args>()...}, sql_type<Result>(), run_kernel<Function, Result, Args...>};
}

// Calls `use` with a zero of the integer that holds this type.
template <class Use>
void with_integer(const LogicalType& type, const Use& use) {
  switch (type.InternalType()) {
    case duckdb::PhysicalType::INT8: return use(std::int8_t{});
    case duckdb::PhysicalType::INT16: return use(std::int16_t{});
    case duckdb::PhysicalType::INT32: return use(std::int32_t{});
    case duckdb::PhysicalType::INT64: return use(std::int64_t{});
    case duckdb::PhysicalType::UINT8: return use(std::uint8_t{});
    case duckdb::PhysicalType::UINT16: return use(std::uint16_t{});
    case duckdb::PhysicalType::UINT32: return use(std::uint32_t{});
    default: throw duckdb::InternalException("not held in an integer");
  }
}

void integer_bits(DataChunk& input, ExpressionState& /*state*/, Vector& result) {
  with_integer(input.data[0].GetType(), [&]<class T>(T) {
    duckdb::UnaryExecutor::Execute<T, std::int64_t>(input.data[0], result, input.size(),
                                                    [](T value) { return static_cast<std::int64_t>(value); });
  });
}

void reinterpret(DataChunk& input, ExpressionState& /*state*/, Vector& result) {
  with_integer(result.GetType(), [&]<class T>(T) {
    const auto narrow = [&](std::int64_t value, ValidityMask& mask, idx_t row) {
      if (!std::in_range<T>(value)) mask.SetInvalid(row);
      return static_cast<T>(value);
    };
    duckdb::UnaryExecutor::ExecuteWithNulls<std::int64_t, T>(input.data[0], result, input.size(), narrow);
  });
}

// Calls `use` with a zero of the integer that holds this decimal.
template <class Use>
void with_decimal_integer(const LogicalType& type, const Use& use) {
  switch (type.InternalType()) {
    case duckdb::PhysicalType::INT16: return use(std::int16_t{});
    case duckdb::PhysicalType::INT32: return use(std::int32_t{});
    case duckdb::PhysicalType::INT64: return use(std::int64_t{});
    default: return use(cel::Int128{});
  }
}

void unscaled_digits(DataChunk& input, ExpressionState& /*state*/, Vector& result) {
  with_decimal_integer(input.data[0].GetType(), [&]<class T>(T) {
    duckdb::UnaryExecutor::Execute<Physical<T>, duckdb::hugeint_t>(
        input.data[0], result, input.size(),
        [](Physical<T> value) { return std::bit_cast<duckdb::hugeint_t>(cel::Int128{argument<T>(value)}); });
  });
}

void reinterpret_as_decimal(DataChunk& input, ExpressionState& /*state*/, Vector& result) {
  const auto bound = cel::power_of_ten<cel::Int128>(duckdb::DecimalType::GetWidth(result.GetType()));
  with_decimal_integer(result.GetType(), [&]<class T>(T) {
    const auto narrow = [&](duckdb::hugeint_t digits, ValidityMask& mask, idx_t row) {
      const auto value = argument<cel::Int128>(digits);
      if (value >= bound || value <= -bound) mask.SetInvalid(row);
      return std::bit_cast<Physical<T>>(static_cast<T>(value));
    };
    duckdb::UnaryExecutor::ExecuteWithNulls<duckdb::hugeint_t, Physical<T>>(input.data[0], result, input.size(),
                                                                            narrow);
  });
}

duckdb::unique_ptr<duckdb::FunctionData> bind_reinterpret(ClientContext& /*context*/, ScalarFunction& function,
                                                          duckdb::vector<ExpressionPtr>& arguments) {
  function.SetReturnType(arguments[1]->return_type);
  return nullptr;
}

void micros_to_interval(DataChunk& input, ExpressionState& /*state*/, Vector& result) {
  duckdb::UnaryExecutor::Execute<std::int64_t, duckdb::interval_t>(
      input.data[0], result, input.size(), [](std::int64_t micros) { return duckdb::interval_t{0, 0, micros}; });
}

// True if any element is; otherwise null if any is null.
void any_true(DataChunk& input, ExpressionState& /*state*/, Vector& result) {
  Vector& lists = input.data[0];
  duckdb::UnifiedVectorFormat elements;
  duckdb::ListVector::GetEntry(lists).ToUnifiedFormat(duckdb::ListVector::GetListSize(lists), elements);
  const bool* values = duckdb::UnifiedVectorFormat::GetData<bool>(elements);
  const auto any = [&](duckdb::list_entry_t list, ValidityMask& mask, idx_t row) {
    bool unknown = false;
    for (idx_t i = list.offset; i < list.offset + list.length; ++i) {
      const idx_t at = elements.sel->get_index(i);
      const bool known = elements.validity.RowIsValid(at);
      if (known && values[at]) return true;
      unknown = unknown || !known;
    }
    if (unknown) mask.SetInvalid(row);
    return false;
  };
  duckdb::UnaryExecutor::ExecuteWithNulls<duckdb::list_entry_t, bool>(lists, result, input.size(), any);
}

// Each thread has its own pattern, since threads that share one wait on its cache of states.
struct LocalPattern : duckdb::FunctionLocalState {
  std::optional<cel::Regex> pattern;
};

duckdb::unique_ptr<duckdb::FunctionLocalState> init_pattern_state(ExpressionState& /*state*/,
                                                                  const duckdb::BoundFunctionExpression& /*call*/,
                                                                  duckdb::FunctionData* /*data*/) {
  return duckdb::make_uniq<LocalPattern>();
}

// The second argument is a constant.
void matches(DataChunk& input, ExpressionState& state, Vector& result) {
  auto& pattern = duckdb::ExecuteFunctionState::GetFunctionState(state)->Cast<LocalPattern>().pattern;
  duckdb::BinaryExecutor::Execute<string_t, string_t, bool>(input.data[0], input.data[1], result, input.size(),
                                                            [&](const string_t& text, const string_t& source) {
                                                              if (!pattern)
                                                                pattern.emplace(argument<kernels::Text>(source));
                                                              return pattern->found_in(argument<kernels::Text>(text));
                                                            });
}

// The arguments are the start of the message, and the text that it quotes.
template <ErrorCode code>
void raise_error(DataChunk& input, ExpressionState& state, Vector& /*result*/) {
  Connection::of(state.GetContext()).in_callback([&] {
    fail_for_caller(code, "{}`{}`", input.GetValue(0, 0).ToString(), base::excerpt(input.GetValue(1, 0).ToString()));
  });
}

}  // namespace

void register_rule_functions(duckdb::ExtensionLoader& loader) {
  kernels::for_each([&](const char* name, auto kernel) {
    constexpr auto kFunction = decltype(kernel)::kFunction;
    loader.RegisterFunction(kernel_function<kFunction>(name, kFunction));
  });
  loader.RegisterFunction(ScalarFunction("stipule_bits", {LogicalType::ANY}, LogicalType::BIGINT, integer_bits));
  loader.RegisterFunction(
      ScalarFunction("stipule_interval", {LogicalType::BIGINT}, LogicalType::INTERVAL, micros_to_interval));
  loader.RegisterFunction(
      ScalarFunction("stipule_any", {LogicalType::LIST(LogicalType::BOOLEAN)}, LogicalType::BOOLEAN, any_true));

  const LogicalType unscaled = sql_type<cel::Int128>();
  loader.RegisterFunction(ScalarFunction("stipule_unscaled", {LogicalType::ANY}, unscaled, unscaled_digits));
  const auto register_reinterpret = [&](const char* name, const LogicalType& from, duckdb::scalar_function_t run) {
    ScalarFunction function(name, {from, LogicalType::ANY}, LogicalType::ANY, std::move(run), bind_reinterpret);
    // The second argument is a null that carries the type.
    function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
    loader.RegisterFunction(function);
  };
  register_reinterpret("stipule_as", LogicalType::BIGINT, reinterpret);
  register_reinterpret("stipule_as_decimal", unscaled, reinterpret_as_decimal);

  ScalarFunction search("stipule_matches", {LogicalType::VARCHAR, LogicalType::VARCHAR}, LogicalType::BOOLEAN, matches);
  search.SetInitStateCallback(init_pattern_state);
  loader.RegisterFunction(search);

  const auto register_error = [&](const char* name, duckdb::scalar_function_t raise) {
    ScalarFunction function(name, {LogicalType::VARCHAR, LogicalType::VARCHAR}, LogicalType::SQLNULL, std::move(raise));
    function.SetVolatile();
    function.SetFallible();
    loader.RegisterFunction(function);
  };
  register_error("stipule_misfit", raise_error<ErrorCode::OutOfRange>);
  register_error("stipule_inexact_cast", raise_error<ErrorCode::InvalidInput>);
}

}  // namespace stipule::db
