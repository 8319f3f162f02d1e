#include <bit>

#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>
#include <duckdb/planner/filter/constant_filter.hpp>

#include "base/strings.hpp"
#include "gate/steps.hpp"

namespace stipule::db {
namespace {

using duckdb::FunctionData;

Gate& gate_of(ClientContext& context) {
  Gate* gate = Connection::of(context).gate;
  if (gate == nullptr) throw duckdb::InvalidInputException("a contract was named outside a caller's query");
  return *gate;
}

// The binder comes here for each table name that is neither a CTE nor in the catalog.
duckdb::unique_ptr<duckdb::TableRef> name_contract(ClientContext& context, duckdb::ReplacementScanInput& table,
                                                   duckdb::optional_ptr<duckdb::ReplacementScanData> /*data*/) {
  Gate& gate = gate_of(context);
  const std::size_t view = Connection::of(context).called_back([&] {
    if (table.catalog_name.empty() && table.schema_name.empty()) return gate.admit(table.table_name);
    const std::string name = duckdb::ReplacementScan::GetFullPath(table);
    throw Error(ErrorKind::UnknownContract, fmt::format("no contract named `{}`", base::printable(name)),
                {.contract = name});
  });
  duckdb::vector<duckdb::unique_ptr<duckdb::ParsedExpression>> arguments;
  arguments.push_back(duckdb::make_uniq<duckdb::ConstantExpression>(duckdb::Value::UBIGINT(view)));
  auto leaf = duckdb::make_uniq<duckdb::TableFunctionRef>();
  leaf->function = duckdb::make_uniq<duckdb::FunctionExpression>(kLeafName, std::move(arguments));
  gate.expects_leaf = true;
  return leaf;
}

duckdb::unique_ptr<FunctionData> bind(ClientContext& context, duckdb::TableFunctionBindInput& input,
                                      LogicalTypes& types, Names& names) {
  auto leaf = duckdb::make_uniq<Leaf>();
  leaf->view = input.inputs[0].GetValue<std::uint64_t>();
  for (const cel::Field& column : gate_of(context).view(leaf->view).columns) {
    names.push_back(column.name);
    types.push_back(Connection::of(context).type_named(cel::exposed_sql_type(column.type)));
  }
  return leaf;
}

void take_filter(Leaf& leaf, const duckdb::LogicalGet& get, ExpressionPtr filter) {
  duckdb::ExpressionIterator::VisitExpressionMutable<duckdb::BoundColumnRefExpression>(
      filter, [&](duckdb::BoundColumnRefExpression& column, ExpressionPtr& slot) {
        const idx_t position = get.GetColumnIds()[column.binding.column_index].GetPrimaryIndex();
        slot = duckdb::make_uniq<duckdb::BoundReferenceExpression>(column.return_type, position);
      });
  const auto same = [&](const ExpressionPtr& taken) { return taken->Equals(*filter); };
  if (std::ranges::none_of(leaf.filters, same)) leaf.filters.push_back(std::move(filter));
}

// The optimiser orders joins and plans subqueries by which scans have filters, and cannot see those that the leaf has
// taken. So it is shown one, on a column that is always true.
void show_as_filtered(duckdb::LogicalGet& get) {
  if (!get.table_filters.filters.empty()) return;
  const duckdb::ColumnIndex always_true(kTrueColumn);
  if (!base::contains(get.GetColumnIds(), always_true)) get.AddColumnId(kTrueColumn);
  get.table_filters.filters[kTrueColumn] =
      duckdb::make_uniq<duckdb::ConstantFilter>(duckdb::ExpressionType::COMPARE_EQUAL, duckdb::Value::BOOLEAN(true));
}

void take_leakproof_filters(ClientContext& /*context*/, duckdb::LogicalGet& get, FunctionData* data,
                            duckdb::vector<ExpressionPtr>& filters) {
  auto& leaf = data->Cast<Leaf>();
  duckdb::vector<ExpressionPtr> kept_above;
  for (ExpressionPtr& filter : filters) {
    if (is_leakproof(*filter)) {
      take_filter(leaf, get, std::move(filter));
      continue;
    }
    for (ExpressionPtr& bound : implied_date_bounds(*filter)) take_filter(leaf, get, std::move(bound));
    kept_above.push_back(std::move(filter));
  }
  filters = std::move(kept_above);
  if (!leaf.filters.empty()) show_as_filtered(get);
}

// Joins cannot be ordered without some idea of size. It is rounded, so that few hidden rows change no plan.
duckdb::unique_ptr<duckdb::NodeStatistics> estimate(ClientContext& context, const FunctionData* data) {
  constexpr idx_t kSmallestEstimate = 16;
  const auto& leaf = data->Cast<Leaf>();
  const auto stored = static_cast<idx_t>(gate_of(context).view(leaf.view).stored_rows);
  return duckdb::make_uniq<duckdb::NodeStatistics>(std::bit_ceil(std::max(stored, kSmallestEstimate)));
}

// The optimiser copies and compares plans by serialising them.
void serialise(duckdb::Serializer& out, const duckdb::optional_ptr<FunctionData> data,
               const duckdb::TableFunction& /*function*/) {
  out.WriteProperty<idx_t>(100, "view", data->Cast<Leaf>().view);
  out.WriteProperty(101, "filters", data->Cast<Leaf>().filters);
}

duckdb::unique_ptr<FunctionData> deserialise(duckdb::Deserializer& in, duckdb::TableFunction& /*function*/) {
  auto leaf = duckdb::make_uniq<Leaf>();
  leaf->view = in.ReadProperty<idx_t>(100, "view");
  in.ReadProperty(101, "filters", leaf->filters);
  return leaf;
}

void never_scan(ClientContext& context, duckdb::TableFunctionInput& /*input*/, DataChunk& /*output*/) {
  Connection::of(context).called_back([] { fail(ErrorKind::Ungated, "a contract was read without its view"); });
}

}  // namespace

std::size_t Gate::admit(const std::string& name) {
  const auto known = std::ranges::find(names_, name);
  if (known != names_.end()) return static_cast<std::size_t>(known - names_.begin());
  views_.push_back(authorise_(name));
  names_.push_back(name);
  return names_.size() - 1;
}

std::size_t Gate::derive(std::size_t original, View view) {
  views_.push_back(std::move(view));
  names_.push_back(std::string(names_.at(original)));
  return names_.size() - 1;
}

duckdb::unique_ptr<FunctionData> Leaf::Copy() const {
  auto copy = duckdb::make_uniq<Leaf>();
  copy->view = view;
  for (const ExpressionPtr& filter : filters) copy->filters.push_back(filter->Copy());
  return copy;
}

bool Leaf::Equals(const FunctionData& other) const {
  return view == other.Cast<Leaf>().view && Expression::ListEquals(filters, other.Cast<Leaf>().filters);
}

void register_gate(duckdb::ExtensionLoader& loader) {
  duckdb::TableFunction leaf(kLeafName, {LogicalType::UBIGINT}, never_scan, bind);
  leaf.projection_pushdown = true;
  leaf.pushdown_complex_filter = take_leakproof_filters;
  leaf.cardinality = estimate;
  leaf.serialize = serialise;
  leaf.deserialize = deserialise;
  // Without this, `count(*)` would read the first column, which may be a costly mask.
  leaf.get_virtual_columns = [](ClientContext&, duckdb::optional_ptr<FunctionData>) {
    return duckdb::virtual_column_map_t{{kTrueColumn, {"", LogicalType::BOOLEAN}}};
  };
  loader.RegisterFunction(leaf);
  duckdb::DBConfig::GetConfig(loader.GetDatabaseInstance()).replacement_scans.emplace_back(name_contract);
}

}  // namespace stipule::db
