#include "privacy/group_keys.hpp"

#include <algorithm>

#include <duckdb/function/create_sort_key.hpp>

namespace stipule::privacy {
namespace {

using duckdb::CreateSortKeyHelpers;
using duckdb::FlatVector;
using duckdb::string_t;

duckdb::OrderModifiers key_order() { return {duckdb::OrderType::ASCENDING, duckdb::OrderByNullType::NULLS_LAST}; }

void encode_dictionary(Vector& values, idx_t size, const duckdb::SelectionVector& rows, idx_t count, Vector& result) {
  Vector encoded(LogicalType::BLOB, size);
  CreateSortKeyHelpers::CreateSortKey(values, size, key_order(), encoded);
  result.Dictionary(encoded, size, rows, count);
}

// Years, days and the like span few integers in one chunk. Gives false for a chunk that does not.
template <class Integer>
bool encode_narrow_range(Vector& key, idx_t count, Vector& result) {
  constexpr std::uint64_t kWidestRange = 256;
  if (key.GetVectorType() != duckdb::VectorType::FLAT_VECTOR || count < kWidestRange ||
      !FlatVector::Validity(key).CheckAllValid(count))
    return false;
  const std::span values(FlatVector::GetData<Integer>(key), count);
  const auto [least, greatest] = std::ranges::minmax(values);
  if (static_cast<std::uint64_t>(greatest) - static_cast<std::uint64_t>(least) >= kWidestRange) return false;
  const auto size = static_cast<idx_t>(greatest - least) + 1;
  Vector range(key.GetType(), size);
  for (idx_t i = 0; i < size; ++i) FlatVector::GetData<Integer>(range)[i] = least + static_cast<Integer>(i);
  duckdb::SelectionVector rows(count);
  for (idx_t row = 0; row < count; ++row) rows.set_index(row, static_cast<idx_t>(values[row] - least));
  encode_dictionary(range, size, rows, count, result);
  return true;
}

// Encodes a key of few values once for each. Gives false for any other.
bool encode_few_values(Vector& key, idx_t count, Vector& result) {
  using duckdb::DictionaryVector;
  if (key.GetVectorType() == duckdb::VectorType::DICTIONARY_VECTOR) {
    const duckdb::optional_idx size = DictionaryVector::DictionarySize(key);
    if (!size.IsValid() || size.GetIndex() >= count) return false;
    encode_dictionary(DictionaryVector::Child(key), size.GetIndex(), DictionaryVector::SelVector(key), count, result);
    return true;
  }
  const duckdb::PhysicalType type = key.GetType().InternalType();
  return (type == duckdb::PhysicalType::INT32 && encode_narrow_range<std::int32_t>(key, count, result)) ||
         (type == duckdb::PhysicalType::INT64 && encode_narrow_range<std::int64_t>(key, count, result));
}

void encode_group(DataChunk& input, duckdb::ExpressionState& /*state*/, Vector& result) {
  if (input.ColumnCount() == 1 && encode_few_values(input.data[0], input.size(), result)) return;
  CreateSortKeyHelpers::CreateSortKey(input, duckdb::vector<duckdb::OrderModifiers>(input.ColumnCount(), key_order()),
                                      result);
  if (input.AllConstant()) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

// After the blob, each argument is a null of one key's type.
void decode_key(DataChunk& input, duckdb::ExpressionState& /*state*/, Vector& result) {
  input.data[0].Flatten(input.size());
  const std::span groups(FlatVector::GetData<string_t>(input.data[0]), input.size());
  std::vector<string_t> rests(groups.begin(), groups.end());
  for (idx_t key = 1; key < input.ColumnCount(); ++key) {
    Vector values(input.data[key].GetType(), input.size());
    for (idx_t row = 0; row < input.size(); ++row) {
      const string_t rest = rests[row];
      const idx_t used = CreateSortKeyHelpers::DecodeSortKey(rest, values, row, key_order());
      rests[row] = string_t(rest.GetData() + used, static_cast<std::uint32_t>(rest.GetSize() - used));
    }
    if (key + 1 == input.ColumnCount()) result.Reference(values);
  }
}

}  // namespace

ExpressionPtr encoded_group(ClientContext& context, Expressions keys) {
  if (keys.empty()) return constant_of(duckdb::Value::BLOB(""));
  return bind_call(context, "stipule_group", std::move(keys));
}

ExpressionPtr decoded_key(ClientContext& context, ExpressionPtr group, std::span<const LogicalType> types) {
  Expressions arguments = list_of(std::move(group));
  for (const LogicalType& type : types) arguments.push_back(constant_of(duckdb::Value(type)));
  return bind_call(context, "stipule_key", std::move(arguments));
}

void register_group_key_functions(duckdb::ExtensionLoader& loader) {
  const auto bind_as_last_argument = [](ClientContext&, duckdb::ScalarFunction& function, Expressions& arguments) {
    function.SetReturnType(arguments.back()->return_type);
    return duckdb::unique_ptr<duckdb::FunctionData>();
  };
  duckdb::ScalarFunction encode("stipule_group", {}, LogicalType::BLOB, encode_group);
  duckdb::ScalarFunction decode("stipule_key", {LogicalType::BLOB}, LogicalType::ANY, decode_key,
                                bind_as_last_argument);
  for (duckdb::ScalarFunction* function : {&encode, &decode}) {
    function->varargs = LogicalType::ANY;
    function->SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
    loader.RegisterFunction(*function);
  }
}

}  // namespace stipule::privacy
