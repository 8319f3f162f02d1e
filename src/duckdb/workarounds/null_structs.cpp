#include "duckdb/workarounds/null_structs.hpp"

#include <duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp>

namespace stipule::db {
namespace {

void clear_null_structs(Vector& structs, idx_t count) {
  if (structs.GetType().id() != LogicalTypeId::STRUCT) return;
  structs.Flatten(count);
  for (idx_t row = 0; row < count; ++row) {
    // This sets the fields too.
    if (duckdb::FlatVector::IsNull(structs, row)) duckdb::FlatVector::SetNull(structs, row, true);
  }
  for (const auto& field : duckdb::StructVector::GetEntries(structs)) clear_null_structs(*field, count);
}

}  // namespace

void register_null_structs(duckdb::ExtensionLoader& loader) {
  for (const char* name : {"list_select", "array_select", "list_where", "array_where", "list_zip", "array_zip"}) {
    for (auto& function : loader.GetFunction(name).functions.functions) {
      function.SetFunctionCallback([original = function.GetFunctionCallback()](
                                       DataChunk& input, duckdb::ExpressionState& state, Vector& result) {
        original(input, state, result);
        if (result.GetType().id() == LogicalTypeId::LIST)
          clear_null_structs(duckdb::ListVector::GetEntry(result), duckdb::ListVector::GetListSize(result));
      });
    }
  }
}

}  // namespace stipule::db
