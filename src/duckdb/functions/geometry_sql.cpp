#include "duckdb/functions/geometry_sql.hpp"

#include <duckdb/execution/expression_executor_state.hpp>

#include "base/strings.hpp"
#include "duckdb/connection.hpp"

namespace stipule::db {
namespace {

using duckdb::string_t;

struct GeometryLocalState : duckdb::FunctionLocalState {
  std::optional<geo::GeometryReader> shapes;
};

duckdb::unique_ptr<duckdb::FunctionLocalState> init_geometry_state(duckdb::ExpressionState& /*state*/,
                                                                   const duckdb::BoundFunctionExpression& /*call*/,
                                                                   duckdb::FunctionData* /*bound*/) {
  return duckdb::make_uniq<GeometryLocalState>();
}

// A test's last argument is the handle of its area.
template <class Work>
duckdb::ScalarFunction geometry_function(const char* name, const LogicalTypes& arguments, const LogicalType& type,
                                         Work work) {
  const auto call = [work](DataChunk& input, duckdb::ExpressionState& state, Vector& result) {
    Connection& connection = Connection::of(state.GetContext());
    auto& shapes = duckdb::ExecuteFunctionState::GetFunctionState(state)->Cast<GeometryLocalState>().shapes;
    const idx_t last = input.ColumnCount() - 1;
    if (input.size() == 0) return;
    if (!shapes)
      shapes.emplace(last == 0 ? nullptr : connection.object<const geo::SearchArea>(input.GetValue(last, 0)));
    connection.in_callback([&] { work(*shapes, input, result); });
  };
  duckdb::ScalarFunction function(name, arguments, type, call);
  function.init_local_state = init_geometry_state;
  function.SetFallible();
  return function;
}

template <class Result, class Work>
void for_each_cell(DataChunk& input, Vector& result, const Work& work) {
  const bool is_bytes = input.data[0].GetType().id() == LogicalTypeId::BLOB;
  duckdb::UnaryExecutor::ExecuteWithNulls<string_t, Result>(
      input.data[0], result, input.size(), [&](const string_t& cell, duckdb::ValidityMask& valid, idx_t row) {
        if (!cell.Empty()) return Result(work(geo::GeometryCell{{cell.GetData(), cell.GetSize()}, is_bytes}));
        valid.SetInvalid(row);
        return Result();
      });
}

auto converter(std::string (geo::GeometryReader::*convert)(geo::GeometryCell)) {
  return [convert](geo::GeometryReader& shapes, DataChunk& input, Vector& result) {
    for_each_cell<string_t>(input, result, [&](geo::GeometryCell cell) {
      return duckdb::StringVector::AddStringOrBlob(result, (shapes.*convert)(cell));
    });
  };
}

void test_cells(geo::GeometryReader& shapes, DataChunk& input, Vector& result) {
  for_each_cell<bool>(input, result, [&](geo::GeometryCell cell) { return shapes.is_in_area(cell); });
}

void test_points(geo::GeometryReader& shapes, DataChunk& input, Vector& result) {
  duckdb::BinaryExecutor::Execute<double, double, bool>(input.data[0], input.data[1], result, input.size(),
                                                        [&](double x, double y) { return shapes.is_in_area(x, y); });
}

void test_iso_wkb(geo::GeometryReader& /*shapes*/, DataChunk& input, Vector& result) {
  for_each_cell<bool>(input, result, [](geo::GeometryCell cell) {
    const auto summary = geo::inspect_wkb(cell.content);
    return summary && summary->is_iso;
  });
}

std::string column_sql(const TypedColumn& column) { return "t." + cel::quote_name(column.name); }

// This predicate is pushed down to a file's statistics and its partition values. On integers that works only without a
// cast.
std::string between_sql(const TypedColumn& column, double min, double max) {
  constexpr double kLargestExact = 0x1p52;
  if (column.schema_type == "integer" && std::abs(min) < kLargestExact && std::abs(max) < kLargestExact)
    return fmt::format("{} BETWEEN {:.0f} AND {:.0f}", column_sql(column), std::floor(min), std::ceil(max));
  return fmt::format("{}::DOUBLE BETWEEN '{}'::DOUBLE AND '{}'::DOUBLE", column_sql(column), min, max);
}

std::string cell_sql(const TypedColumn& column) {
  if (is_geometry_type(column.sql_type)) return fmt::format("st_aswkb({})", column_sql(column));
  if (column.sql_type == "BLOB") return column_sql(column);
  const bool is_nested = base::is_any_of(column.schema_type, "array", "object");
  return fmt::format("CAST({}({}) AS VARCHAR)", is_nested ? "to_json" : "", column_sql(column));
}

}  // namespace

void register_geometry(duckdb::ExtensionLoader& loader) {
  using enum LogicalTypeId;
  duckdb::ScalarFunctionSet tests("stipule_in_area");
  duckdb::ScalarFunctionSet to_wkb("stipule_wkb");
  duckdb::ScalarFunctionSet to_wkt("stipule_wkt");
  for (const LogicalTypeId cell : {VARCHAR, BLOB}) {
    tests.AddFunction(geometry_function("stipule_in_area", {cell, BIGINT}, BOOLEAN, test_cells));
    to_wkb.AddFunction(geometry_function("stipule_wkb", {cell}, BLOB, converter(&geo::GeometryReader::wkb)));
    to_wkt.AddFunction(geometry_function("stipule_wkt", {cell}, VARCHAR, converter(&geo::GeometryReader::wkt)));
  }
  tests.AddFunction(geometry_function("stipule_in_area", {DOUBLE, DOUBLE, BIGINT}, BOOLEAN, test_points));
  for (const auto* set : {&tests, &to_wkb, &to_wkt}) loader.RegisterFunction(*set);
  loader.RegisterFunction(geometry_function("stipule_is_wkb", {BLOB}, BOOLEAN, test_iso_wkb));
}

bool is_geometry_type(const std::string& sql_type) { return sql_type.starts_with("GEOMETRY"); }

std::string in_area_sql(const Session& session, const std::shared_ptr<const geo::SearchArea>& area,
                        const std::vector<TypedColumn>& shape_or_x_and_y) {
  const std::size_t handle = session.connection()->register_object(area);
  if (shape_or_x_and_y.size() == 1)
    return fmt::format("stipule_in_area({}, {})", cell_sql(shape_or_x_and_y[0]), handle);
  const geo::BoundingBox& box = area->box;
  const TypedColumn& x = shape_or_x_and_y[0];
  const TypedColumn& y = shape_or_x_and_y[1];
  return fmt::format("{} AND {} AND stipule_in_area({}::DOUBLE, {}::DOUBLE, {})", between_sql(x, box.min_x, box.max_x),
                     between_sql(y, box.min_y, box.max_y), column_sql(x), column_sql(y), handle);
}

std::string wkb_sql(const TypedColumn& column) {
  const bool is_wkb = column.sql_type == "BLOB" || is_geometry_type(column.sql_type);
  return is_wkb ? column_sql(column) : fmt::format("stipule_wkb({})", cell_sql(column));
}

std::string wkt_sql(const TypedColumn& column) {
  return column.sql_type == "VARCHAR" ? column_sql(column) : fmt::format("stipule_wkt({})", cell_sql(column));
}

std::string with_geometry_types(const Session& session, const std::string& sql,
                                const std::vector<std::string>& skipped_columns) {
  std::vector<std::string> values;
  for (const TypedColumn& column : columns_of(session, sql)) {
    const std::string value = fmt::format("#{}", values.size() + 1);
    const auto has_any = [&](std::string_view test) {
      const std::string find = "SELECT 1 FROM (SELECT {} AS v FROM ({})) WHERE v IS NOT NULL AND {} LIMIT 1";
      return !session.run(fmt::format(fmt::runtime(find), value, sql, test)).empty();
    };
    const bool is_wkb = column.sql_type == "BLOB" && !base::contains(skipped_columns, column.name) &&
                        !has_any("stipule_is_wkb(v) IS NOT TRUE") && (column.name == "geometry" || has_any("true"));
    values.push_back(fmt::format("{}({}) AS {}", is_wkb ? "st_geomfromwkb" : "", value, cel::quote_name(column.name)));
  }
  return fmt::format("SELECT {} FROM ({})", fmt::join(values, ", "), sql);
}

}  // namespace stipule::db
