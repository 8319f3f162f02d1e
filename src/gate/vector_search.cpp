// `vector_search(table, column, [numbers], k, metric)` becomes an ordinary subquery over the contract's leaf.
#include <cmath>
#include <numeric>

#include <duckdb/parser/expression/columnref_expression.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/expression/subquery_expression.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>

#include "base/strings.hpp"
#include "gate/steps.hpp"

namespace stipule::gate {
namespace {

enum class DistanceMetric : std::uint8_t { Cosine, Euclidean, Dot };

struct QueryVector {
  std::vector<double> values;
  double length = 0;
  DistanceMetric metric = DistanceMetric::Cosine;
};

// Sums in doubles, which no float overflows. Separate running sums let the compiler use vector instructions.
template <class Term>
double sum_terms(std::size_t size, const Term& term) {
  constexpr std::size_t kLanes = 8;
  std::array<double, kLanes> sums{};
  std::size_t at = 0;
  for (; at + kLanes <= size; at += kLanes) {
#pragma GCC unroll 8
    for (std::size_t lane = 0; lane < kLanes; ++lane) sums[lane] += term(at + lane);
  }
  for (; at < size; ++at) sums[0] += term(at);
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

// The distance is not finite for a row that is to be left out.
double distance_to(const QueryVector& query_vector, const float* row) {
  const std::size_t size = query_vector.values.size();
  const double* target = query_vector.values.data();
  if (query_vector.metric == DistanceMetric::Euclidean)
    return std::sqrt(sum_terms(size, [&](std::size_t i) { return (row[i] - target[i]) * (row[i] - target[i]); }));
  const double product = sum_terms(size, [&](std::size_t i) { return row[i] * target[i]; });
  if (query_vector.metric == DistanceMetric::Dot) return 0 - product;
  const double length = std::sqrt(sum_terms(size, [&](std::size_t i) { return double{row[i]} * row[i]; }));
  const double similarity = product / (length * query_vector.length);
  return std::isfinite(similarity) ? 1 - std::clamp(similarity, -1.0, 1.0) : similarity;
}

void compute_distances(DataChunk& input, duckdb::ExpressionState& state, Vector& result) {
  const auto query_vector = Connection::of(state.GetContext()).object<QueryVector>(input.GetValue(1, 0));
  const std::size_t size = query_vector->values.size();
  Vector& elements = duckdb::ListVector::GetEntry(input.data[0]);
  elements.Flatten(duckdb::ListVector::GetListSize(input.data[0]));
  const duckdb::ValidityMask& present = duckdb::FlatVector::Validity(elements);
  const auto measure = [&](duckdb::list_entry_t list, duckdb::ValidityMask& mask, idx_t row) {
    const bool is_complete = list.length == size && present.CheckAllValid(list.offset + size, list.offset);
    const double value =
        is_complete ? distance_to(*query_vector, duckdb::FlatVector::GetData<float>(elements) + list.offset) : NAN;
    if (!std::isfinite(value)) mask.SetInvalid(row);
    return value;
  };
  duckdb::UnaryExecutor::ExecuteWithNulls<duckdb::list_entry_t, double>(input.data[0], result, input.size(), measure);
}

// A distance cannot fail, so it may be worked out inside the view.
SecureView with_distance(SecureView view, std::size_t column, std::size_t query_vector) {
  const std::size_t before_lists = view.columns.size() + view.hidden.size();
  std::vector<std::string> parts;
  for (std::size_t i = 1; i <= before_lists; ++i) parts.push_back(fmt::format("#{}", i));
  const auto list =
      before_lists + static_cast<std::size_t>(std::ranges::find(view.embeddings, column) - view.embeddings.begin());
  parts.insert(parts.begin() + std::ssize(view.columns),
               fmt::format("stipule_distance(#{}, {})", list + 1, query_vector));
  view.set_sql(fmt::format("SELECT {} FROM ({})", fmt::join(parts, ", "), view.sql()));
  view.cached_rows = nullptr;
  view.columns.push_back({"distance", cel::ColumnType::of(cel::ColumnKind::Float, 64)});
  view.embeddings.clear();
  view.searched_column = column;
  return view;
}

void quote_names_in(duckdb::TableRef& table) {
  if (table.type != duckdb::TableReferenceType::TABLE_FUNCTION) return;
  auto* call = dynamic_cast<duckdb::FunctionExpression*>(table.Cast<duckdb::TableFunctionRef>().function.get());
  if (call == nullptr || base::lower(call->function_name) != kSearchName) return;
  for (auto& argument : call->children) {
    const auto* name = dynamic_cast<const duckdb::ColumnRefExpression*>(argument.get());
    if (name != nullptr && !name->IsQualified())
      argument = duckdb::make_uniq<duckdb::ConstantExpression>(name->GetColumnName());
  }
}

void quote_names_in_subqueries(duckdb::unique_ptr<duckdb::ParsedExpression>& expression) {
  if (auto* subquery = dynamic_cast<duckdb::SubqueryExpression*>(expression.get()))
    quote_search_names(*subquery->subquery->node);
  duckdb::ParsedExpressionIterator::EnumerateChildren(*expression, quote_names_in_subqueries);
}

std::shared_ptr<QueryVector> parse_query_vector(const duckdb::Value& numbers, const std::string& metric,
                                                const cel::Field& column) {
  static const std::map<std::string, DistanceMetric> kMetrics = {
      {"cosine", DistanceMetric::Cosine}, {"euclidean", DistanceMetric::Euclidean}, {"dot", DistanceMetric::Dot}};
  if (!kMetrics.contains(base::lower(metric)))
    fail_for_caller(ErrorCode::InvalidRequest, "`{}` is not a metric; vector_search knows cosine, euclidean and dot",
                    base::excerpt(metric));
  auto query_vector = std::make_shared<QueryVector>(QueryVector{.metric = kMetrics.at(base::lower(metric))});
  for (const duckdb::Value& number : duckdb::ListValue::GetChildren(numbers)) {
    const double value = number.IsNull() ? NAN : number.GetValue<double>();
    if (!(std::abs(value) <= std::numeric_limits<float>::max()))
      fail_for_caller(ErrorCode::InvalidRequest, "vector_search needs a vector of finite float32 numbers");
    query_vector->values.push_back(value);
    query_vector->length = std::hypot(query_vector->length, value);
  }
  if (std::ssize(query_vector->values) != column.type.width)
    fail_for_caller(ErrorCode::InvalidRequest, "`{}` has {} dimensions, and the vector has {}", column.name,
                    column.type.width, query_vector->values.size());
  if (query_vector->metric == DistanceMetric::Cosine && query_vector->length == 0)
    fail_for_caller(ErrorCode::InvalidRequest, "a vector of zeros has no cosine distance");
  return query_vector;
}

duckdb::unique_ptr<duckdb::TableRef> plan_search(Connection& connection,
                                                 const duckdb::vector<duckdb::Value>& arguments) {
  if (std::ranges::any_of(arguments, &duckdb::Value::IsNull))
    fail_for_caller(ErrorCode::InvalidRequest, "no argument of vector_search can be null");
  QueryViews& views = QueryViews::of(connection.context());
  const std::string contract = arguments[0].ToString();
  const std::size_t view = views.resolve(contract);
  const cel::Schema& columns = views.view(view).columns;
  const cel::Field* column = cel::find_column(columns, arguments[1].ToString());
  if (column == nullptr || column->type.kind != cel::ColumnKind::Embedding)
    fail_for_caller(ErrorCode::InvalidRequest, "`{}` exposes no column `{}` of type fixed_size_list<float32, N>",
                    contract, base::excerpt(arguments[1].ToString()));
  if (cel::find_column(columns, "distance") != nullptr)
    fail_for_caller(ErrorCode::InvalidRequest, "`{}` already has a column `distance`, which vector_search would add",
                    contract);
  const auto k = arguments[3].GetValue<std::int64_t>();
  if (k < 1) fail_for_caller(ErrorCode::InvalidRequest, "vector_search needs a k of at least 1");

  const std::size_t query_vector =
      connection.register_object(parse_query_vector(arguments[2], arguments[4].ToString(), *column));
  const std::size_t searched = views.add_derived(
      view, with_distance(views.view(view), static_cast<std::size_t>(column - columns.data()), query_vector));
  // Nulls sort last, so they can be left out afterwards, and each distance is worked out once.
  duckdb::Parser parser;
  parser.ParseQuery(fmt::format(
      "FROM (FROM {}(CAST({} AS UBIGINT)) ORDER BY distance LIMIT {}) WHERE distance IS NOT NULL ORDER BY distance",
      kLeafName, searched, k));
  views.expects_leaf = true;
  return duckdb::make_uniq<duckdb::SubqueryRef>(
      duckdb::unique_ptr_cast<duckdb::SQLStatement, duckdb::SelectStatement>(std::move(parser.statements[0])));
}

}  // namespace

void quote_search_names(duckdb::QueryNode& query) {
  duckdb::ParsedExpressionIterator::EnumerateQueryNodeChildren(query, quote_names_in_subqueries, quote_names_in);
}

void register_vector_search(duckdb::ExtensionLoader& loader) {
  duckdb::TableFunction search(kSearchName,
                               {LogicalType::VARCHAR, LogicalType::VARCHAR, LogicalType::LIST(LogicalType::DOUBLE),
                                LogicalType::BIGINT, LogicalType::VARCHAR},
                               nullptr);
  search.bind_replace = [](ClientContext& context, duckdb::TableFunctionBindInput& input) {
    Connection& connection = Connection::of(context);
    return connection.in_callback([&] { return plan_search(connection, input.inputs); });
  };
  loader.RegisterFunction(search);
  loader.RegisterFunction(duckdb::ScalarFunction("stipule_distance",
                                                 {LogicalType::LIST(LogicalType::FLOAT), LogicalType::BIGINT},
                                                 LogicalType::DOUBLE, compute_distances));
}

}  // namespace stipule::gate
