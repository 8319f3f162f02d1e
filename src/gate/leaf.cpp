#include "gate/leaf.hpp"

#include <bit>

#include <duckdb/main/client_context_state.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>
#include <duckdb/planner/filter/constant_filter.hpp>

#include "base/strings.hpp"
#include "gate/steps.hpp"

namespace stipule::gate {
namespace {

using duckdb::FunctionData;

constexpr const char* kViewsKey = "stipule_views";

struct ViewsSlot : duckdb::ClientContextState {
  QueryViews* views = nullptr;
};

QueryViews*& views_slot(ClientContext& context) {
  return context.registered_state->GetOrCreate<ViewsSlot>(kViewsKey)->views;
}

// The binder comes here for each table name that is neither a CTE nor in the catalog.
duckdb::unique_ptr<duckdb::TableRef> replace_with_leaf(ClientContext& context, duckdb::ReplacementScanInput& table,
                                                       duckdb::optional_ptr<duckdb::ReplacementScanData> /*data*/) {
  QueryViews& views = QueryViews::of(context);
  const std::size_t view = Connection::of(context).in_callback([&] {
    if (table.catalog_name.empty() && table.schema_name.empty()) return views.resolve(table.table_name);
    fail_unknown_contract(duckdb::ReplacementScan::GetFullPath(table));
  });
  duckdb::vector<duckdb::unique_ptr<duckdb::ParsedExpression>> arguments;
  arguments.push_back(duckdb::make_uniq<duckdb::ConstantExpression>(duckdb::Value::UBIGINT(view)));
  auto leaf = duckdb::make_uniq<duckdb::TableFunctionRef>();
  leaf->function = duckdb::make_uniq<duckdb::FunctionExpression>(kLeafName, std::move(arguments));
  views.expects_leaf = true;
  return leaf;
}

duckdb::unique_ptr<FunctionData> bind_leaf(ClientContext& context, duckdb::TableFunctionBindInput& input,
                                           LogicalTypes& types, NameList& names) {
  auto leaf = duckdb::make_uniq<LeafBindData>();
  leaf->view = input.inputs[0].GetValue<std::uint64_t>();
  for (const cel::Field& column : QueryViews::of(context).view(leaf->view).columns) {
    names.push_back(column.name);
    types.push_back(Connection::of(context).parse_type(cel::exposed_sql_type(column.type)));
  }
  return leaf;
}

void push_filter(LeafBindData& leaf, const duckdb::LogicalGet& get, ExpressionPtr filter) {
  duckdb::ExpressionIterator::VisitExpressionMutable<duckdb::BoundColumnRefExpression>(
      filter, [&](duckdb::BoundColumnRefExpression& column, ExpressionPtr& slot) {
        const idx_t position = get.GetColumnIds()[column.binding.column_index].GetPrimaryIndex();
        slot = duckdb::make_uniq<duckdb::BoundReferenceExpression>(column.return_type, position);
      });
  const auto same = [&](const ExpressionPtr& pushed) { return pushed->Equals(*filter); };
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

void push_leakproof_filters(ClientContext& /*context*/, duckdb::LogicalGet& get, FunctionData* data,
                            duckdb::vector<ExpressionPtr>& filters) {
  auto& leaf = data->Cast<LeafBindData>();
  duckdb::vector<ExpressionPtr> kept_above;
  for (ExpressionPtr& filter : filters) {
    if (is_leakproof(*filter)) {
      push_filter(leaf, get, std::move(filter));
      continue;
    }
    for (ExpressionPtr& bound : implied_date_bounds(*filter)) push_filter(leaf, get, std::move(bound));
    kept_above.push_back(std::move(filter));
  }
  filters = std::move(kept_above);
  if (!leaf.filters.empty()) show_as_filtered(get);
}

// Joins cannot be ordered without some idea of size. It is rounded, so that few hidden rows change no plan.
duckdb::unique_ptr<duckdb::NodeStatistics> estimate_cardinality(ClientContext& context, const FunctionData* data) {
  constexpr idx_t kSmallestEstimate = 16;
  // The order of a result follows its plan, so under `private` not even a rounded size may be used.
  constexpr idx_t kPrivateEstimate = idx_t{1} << 26U;
  const SecureView& view = QueryViews::of(context).view(data->Cast<LeafBindData>().view);
  const idx_t stored = view.privacy ? kPrivateEstimate : static_cast<idx_t>(view.stored_rows);
  return duckdb::make_uniq<duckdb::NodeStatistics>(std::bit_ceil(std::max(stored, kSmallestEstimate)));
}

// The optimiser copies and compares plans by serialising them.
void serialise_leaf(duckdb::Serializer& out, const duckdb::optional_ptr<FunctionData> data,
                    const duckdb::TableFunction& /*function*/) {
  out.WriteProperty<idx_t>(100, "view", data->Cast<LeafBindData>().view);
  out.WriteProperty(101, "filters", data->Cast<LeafBindData>().filters);
}

duckdb::unique_ptr<FunctionData> deserialise_leaf(duckdb::Deserializer& in, duckdb::TableFunction& /*function*/) {
  auto leaf = duckdb::make_uniq<LeafBindData>();
  leaf->view = in.ReadProperty<idx_t>(100, "view");
  in.ReadProperty(101, "filters", leaf->filters);
  return leaf;
}

void never_scan(ClientContext& context, duckdb::TableFunctionInput& /*input*/, DataChunk& /*output*/) {
  Connection::of(context).in_callback([] { fail(ErrorCode::Ungated, "a contract was read without its view"); });
}

}  // namespace

QueryViews::QueryViews(ClientContext& context, const ViewResolver& authorise)
    : slot_(views_slot(context)), authorise_(authorise) {
  slot_ = this;
}

QueryViews::~QueryViews() { slot_ = nullptr; }

QueryViews& QueryViews::of(ClientContext& context) {
  QueryViews* views = views_slot(context);
  if (views == nullptr) throw duckdb::InvalidInputException("a contract was named outside a caller's query");
  return *views;
}

std::size_t QueryViews::resolve(const std::string& name) {
  const auto known = std::ranges::find(names_, name);
  if (known != names_.end()) return static_cast<std::size_t>(known - names_.begin());
  views_.push_back(authorise_(name));
  names_.push_back(name);
  return names_.size() - 1;
}

std::size_t QueryViews::add_derived(std::size_t original, SecureView view) {
  views_.push_back(std::move(view));
  names_.push_back(std::string(names_.at(original)));
  return names_.size() - 1;
}

void QueryViews::note_read(std::size_t view, std::size_t column) {
  const SecureView& read = views_.at(view);
  if (read.searched_column && column + 1 == read.columns.size()) column = *read.searched_column;
  if (column < read.columns.size()) columns_read[names_.at(view)].insert(read.columns[column].name);
}

duckdb::unique_ptr<FunctionData> LeafBindData::Copy() const {
  auto copy = duckdb::make_uniq<LeafBindData>();
  copy->view = view;
  for (const ExpressionPtr& filter : filters) copy->filters.push_back(filter->Copy());
  return copy;
}

bool LeafBindData::Equals(const FunctionData& other) const {
  return view == other.Cast<LeafBindData>().view && Expression::ListEquals(filters, other.Cast<LeafBindData>().filters);
}

void register_leaf(duckdb::ExtensionLoader& loader) {
  duckdb::TableFunction leaf(kLeafName, {LogicalType::UBIGINT}, never_scan, bind_leaf);
  leaf.projection_pushdown = true;
  leaf.pushdown_complex_filter = push_leakproof_filters;
  leaf.cardinality = estimate_cardinality;
  leaf.serialize = serialise_leaf;
  leaf.deserialize = deserialise_leaf;
  // Without this, `count(*)` would read the first column, which may be a costly mask.
  leaf.get_virtual_columns = [](ClientContext&, duckdb::optional_ptr<FunctionData>) {
    return duckdb::virtual_column_map_t{{kTrueColumn, {"", LogicalType::BOOLEAN}}};
  };
  loader.RegisterFunction(leaf);
  duckdb::DBConfig::GetConfig(loader.GetDatabaseInstance()).replacement_scans.emplace_back(replace_with_leaf);
}

}  // namespace stipule::gate
