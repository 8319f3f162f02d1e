#include "duckdb/workarounds/depth_limits.hpp"

#include <duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp>

namespace stipule::db {
namespace {

using DepthMeasure = std::size_t (*)(std::string_view);

std::size_t json_depth(std::string_view json) {
  std::size_t depth = 0;
  std::size_t deepest = 0;
  bool in_text = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const char next = json[i];
    if (next == '"') in_text = !in_text;
    if (in_text && next == '\\') ++i;
    if (!in_text && (next == '[' || next == '{')) deepest = std::max(deepest, ++depth);
    if (!in_text && (next == ']' || next == '}') && depth > 0) --depth;
  }
  return deepest;
}

void check_depth(Vector& texts, idx_t rows, DepthMeasure measure, const char* message) {
  duckdb::UnifiedVectorFormat format;
  texts.ToUnifiedFormat(rows, format);
  if (texts.GetVectorType() == duckdb::VectorType::CONSTANT_VECTOR) rows = std::min<idx_t>(rows, 1);
  for (idx_t row = 0; row < rows; ++row) {
    const idx_t at = format.sel->get_index(row);
    const duckdb::string_t& text = duckdb::UnifiedVectorFormat::GetData<duckdb::string_t>(format)[at];
    if (!format.validity.RowIsValid(at) || text.GetSize() <= kMaxArgumentDepth) continue;
    if (measure({text.GetData(), text.GetSize()}) > kMaxArgumentDepth) {
      throw duckdb::InvalidInputException(message, kMaxArgumentDepth);
    }
  }
}

void limit_depth(duckdb::ScalarFunction& function, idx_t first_argument, DepthMeasure measure, const char* message) {
  function.SetFunctionCallback([=, unchecked = function.GetFunctionCallback()](
                                   DataChunk& input, duckdb::ExpressionState& state, Vector& result) {
    for (idx_t i = first_argument; i < input.ColumnCount(); ++i) {
      if (input.data[i].GetType().id() == LogicalTypeId::VARCHAR)
        check_depth(input.data[i], input.size(), measure, message);
    }
    unchecked(input, state, result);
  });
  // The statistics callback could replace the function with an unchecked one.
  function.SetStatisticsCallback(nullptr);
}

}  // namespace

std::size_t wildcard_count(std::string_view pattern) {
  return static_cast<std::size_t>(std::ranges::count_if(pattern, [](char c) { return c == '%' || c == '*'; }));
}

void register_depth_limits(duckdb::ExtensionLoader& loader) {
  for (const char* name : {"json_contains", "json_merge_patch", "json_structure"}) {
    for (auto& function : loader.GetFunction(name).functions.functions) {
      limit_depth(function, 0, json_depth, "this JSON is past the limit of %d levels");
    }
  }
  for (const char* name :
       {"~~", "!~~", "~~*", "!~~*", "~~~", "like_escape", "not_like_escape", "ilike_escape", "not_ilike_escape"}) {
    for (auto& function : loader.GetFunction(name).functions.functions) {
      limit_depth(function, 1, wildcard_count, "this pattern is past the limit of %d wildcards");
    }
  }
}

}  // namespace stipule::db
