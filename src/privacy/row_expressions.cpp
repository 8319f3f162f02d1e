// Expressions over private rows: which are allowed, and what is known of their results.
#include <duckdb/function/lambda_functions.hpp>

#include "base/strings.hpp"
#include "privacy/barriers.hpp"
#include "privacy/private_rows.hpp"

namespace stipule::privacy {
namespace {

using duckdb::BoundColumnRefExpression;

// A caller who could build a huge value from one row would learn of that row from running out of memory.
constexpr std::size_t kMaxGrowth = 1000;
// Escapes and bits can make a converted value this many times as long.
constexpr std::size_t kEscapeGrowth = 8;

bool has_any_size(const LogicalType& type) {
  return type.IsNested() || type.InternalType() == duckdb::PhysicalType::VARCHAR;
}

bool keeps_size(const std::string& function) {
  return base::is_any_of(function, "lower", "lcase", "upper", "ucase", "trim", "ltrim", "rtrim", "left", "right",
                         "substr", "substring", "array_slice", "list_slice", "reverse", "strip_accents",
                         "nfc_normalize", "split_part", "string_split", "str_split", "split", "regexp_extract", "least",
                         "greatest", "md5", "sha1", "sha256", "strftime", "dayname", "monthname", "struct_extract",
                         "struct_extract_at", "array_extract", "list_extract", "list_element", "map_extract_value",
                         "map_keys", "map_values", "->>", "json_extract", "json_extract_string", "pg_upper",
                         "pg_initcap", "pg_substring", "pg_regexp_substring", "pg_to_char", "pg_json_get",
                         "pg_json_get_text", "pg_jsonb_get", "pg_jsonb_get_text", "pg_fail");
}

// A function may carry something from one row of a chunk to the next, as strptime does with a time zone. These are
// known not to. PostgreSQL's are written one row at a time.
bool keeps_rows_apart(const std::string& function) {
  static const std::set<std::string_view> kKnown = {"+",
                                                    "-",
                                                    "*",
                                                    "/",
                                                    "//",
                                                    "%",
                                                    "**",
                                                    "^",
                                                    "abs",
                                                    "ceil",
                                                    "ceiling",
                                                    "exp",
                                                    "floor",
                                                    "greatest",
                                                    "isfinite",
                                                    "isnan",
                                                    "least",
                                                    "ln",
                                                    "log",
                                                    "log10",
                                                    "log2",
                                                    "pow",
                                                    "power",
                                                    "round",
                                                    "sign",
                                                    "sqrt",
                                                    "trunc",
                                                    "date_diff",
                                                    "date_part",
                                                    "date_trunc",
                                                    "datediff",
                                                    "datepart",
                                                    "datetrunc",
                                                    "day",
                                                    "dayname",
                                                    "dayofweek",
                                                    "dayofyear",
                                                    "epoch",
                                                    "hour",
                                                    "isodow",
                                                    "isoyear",
                                                    "last_day",
                                                    "make_date",
                                                    "minute",
                                                    "month",
                                                    "monthname",
                                                    "quarter",
                                                    "second",
                                                    "strftime",
                                                    "time_bucket",
                                                    "timezone",
                                                    "week",
                                                    "year",
                                                    "yearweek",
                                                    "||",
                                                    "~~",
                                                    "!~~",
                                                    "~~*",
                                                    "!~~*",
                                                    "concat",
                                                    "concat_ws",
                                                    "contains",
                                                    "ends_with",
                                                    "instr",
                                                    "left",
                                                    "len",
                                                    "length",
                                                    "lower",
                                                    "ltrim",
                                                    "md5",
                                                    "position",
                                                    "prefix",
                                                    "regexp_extract",
                                                    "regexp_full_match",
                                                    "regexp_matches",
                                                    "regexp_replace",
                                                    "replace",
                                                    "right",
                                                    "rtrim",
                                                    "sha256",
                                                    "split_part",
                                                    "starts_with",
                                                    "strpos",
                                                    "substr",
                                                    "substring",
                                                    "suffix",
                                                    "trim",
                                                    "upper",
                                                    "->>",
                                                    "array_extract",
                                                    "json_extract_string",
                                                    "list_contains",
                                                    "list_extract",
                                                    "struct_extract",
                                                    "struct_extract_at"};
  return kKnown.contains(function) || function.starts_with("pg_");
}

bool needs_row_by_row(const Expression& call) {
  if (call.GetExpressionClass() == duckdb::ExpressionClass::BOUND_FUNCTION)
    return !keeps_rows_apart(call.Cast<duckdb::BoundFunctionExpression>().function.name);
  if (call.GetExpressionClass() != duckdb::ExpressionClass::BOUND_CAST) return true;
  // Text that names no time zone is read in the zone of an earlier row.
  const LogicalType& from = call.Cast<duckdb::BoundCastExpression>().child->return_type;
  const bool has_zone = base::is_any_of(call.return_type.id(), LogicalTypeId::TIMESTAMP_TZ, LogicalTypeId::TIME_TZ);
  return from.IsNested() || call.return_type.IsNested() || (has_zone && has_any_size(from));
}

class GrowthCheck {
 public:
  GrowthCheck(const PlanLineage& lineage, const RowProvenance& rows) : lineage_(lineage), rows_(rows) {}

  [[nodiscard]] std::size_t of(const Expression& expression) const {
    if (const PrivateColumn* facts = facts_of_column(lineage_, expression)) return facts->growth;
    std::size_t largest = 1;
    std::size_t total = 0;
    duckdb::ExpressionIterator::EnumerateChildren(expression, [&](const Expression& child) {
      const std::size_t growth = of(child);
      largest = std::max(largest, growth);
      total += growth;
    });
    std::size_t growth = largest;
    if (expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_FUNCTION) {
      growth = of_call(expression.Cast<duckdb::BoundFunctionExpression>(), largest, total);
    } else if (expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_CAST) {
      const LogicalType& from = expression.Cast<duckdb::BoundCastExpression>().child->return_type;
      if (has_any_size(from) && from.id() != expression.return_type.id()) growth *= kEscapeGrowth;
      if (expression.return_type.id() == LogicalTypeId::ARRAY) refuse("a cast to an array");
    }
    if (!has_any_size(expression.return_type)) return 1;
    if (growth > kMaxGrowth) refuse("so long a value");
    return growth;
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const {
    refuse_private(
        lineage_, rows_,
        fmt::format("{} cannot be used on its rows, where running out of memory would tell of one row. Functions "
                    "that give numbers, times or booleans are allowed, as are those that take a part of a value",
                    what));
  }

  [[nodiscard]] std::size_t of_call(const duckdb::BoundFunctionExpression& call, std::size_t largest,
                                    std::size_t total) const {
    const std::string& name = call.function.name;
    if (dynamic_cast<const duckdb::ListLambdaBindData*>(call.bind_info.get()) != nullptr) refuse("a lambda");
    // PostgreSQL's numerics are text, of a limited length.
    if (!has_any_size(call.return_type) || keeps_size(name) || name.starts_with("pg_numeric_")) return largest;
    if (base::is_any_of(name, "pg_input", "pg_output")) return largest * kEscapeGrowth;
    if (base::is_any_of(name, "||", "concat", "list_value", "struct_pack", "row")) return total;
    if (name == "concat_ws") return total * call.children.size();
    const bool replaces = base::is_any_of(name, "replace", "regexp_replace", "pg_regexp_replace") &&
                          call.children.size() > 2 &&
                          call.children[2]->GetExpressionType() == duckdb::ExpressionType::VALUE_CONSTANT;
    if (!replaces) refuse(base::backquoted(name));
    return largest * (1 + call.children[2]->Cast<duckdb::BoundConstantExpression>().value.ToString().size());
  }

  const PlanLineage& lineage_;
  const RowProvenance& rows_;
};

// The one column that the expression reads, if that column has public values.
std::optional<duckdb::ColumnBinding> only_listed_column(const PlanLineage& lineage, const Expression& expression) {
  duckdb::column_binding_set_t read;
  duckdb::ExpressionIterator::VisitExpression<BoundColumnRefExpression>(
      expression, [&](const auto& column) { read.insert(column.binding); });
  const auto taint =
      read.size() == 1 && !expression.IsVolatile() ? lineage.taints.find(*read.begin()) : lineage.taints.end();
  return taint != lineage.taints.end() && taint->second.facts.public_values ? std::optional(taint->first)
                                                                            : std::nullopt;
}

// What an expression of one column gives for this value of it.
duckdb::Value value_at(ClientContext& context, const Expression& expression, const duckdb::Value& value) {
  ExpressionPtr filled = expression.Copy();
  duckdb::ExpressionIterator::VisitExpressionMutable<BoundColumnRefExpression>(
      filled, [&](BoundColumnRefExpression&, ExpressionPtr& slot) { slot = constant_of(value); });
  duckdb::Value result;
  return duckdb::ExpressionExecutor::TryEvaluateScalar(context, *filled, result)
             ? result
             : duckdb::Value(expression.return_type);
}

std::shared_ptr<const PublicValues> public_values_of(const PlanLineage& lineage, const Expression& expression) {
  if (expression.GetExpressionType() == duckdb::ExpressionType::VALUE_CONSTANT)
    return std::make_shared<PublicValues>(
        PublicValues{.values = {{0, expression.Cast<duckdb::BoundConstantExpression>().value}}});
  const auto column = only_listed_column(lineage, expression);
  if (!column) return nullptr;
  auto results = std::make_shared<PublicValues>(*lineage.taints.at(*column).facts.public_values);
  for (auto& [position, value] : results->values) value = value_at(lineage.connection.context(), expression, value);
  return results;
}

// The reference whose entity `CASE WHEN … THEN entity END` names, where it is not null.
std::optional<std::size_t> entity_chosen_by(const PlanLineage& lineage, const Expression& expression) {
  if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_CASE) return std::nullopt;
  const auto& case_when = expression.Cast<duckdb::BoundCaseExpression>();
  const auto* otherwise = dynamic_cast<const duckdb::BoundConstantExpression*>(case_when.else_expr.get());
  if (case_when.case_checks.size() != 1 || otherwise == nullptr || !otherwise->value.IsNull()) return std::nullopt;
  const PrivateColumn* chosen = facts_of_column(lineage, *case_when.case_checks[0].then_expr);
  return chosen != nullptr ? chosen->entity_of : std::nullopt;
}

}  // namespace

const PrivateColumn* facts_of_column(const PlanLineage& lineage, const Expression& expression) {
  if (expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_CAST) {
    const Expression& child = *expression.Cast<duckdb::BoundCastExpression>().child;
    const bool keeps_values =
        expression.return_type.IsIntegral() && gate::widens(child.return_type, expression.return_type);
    return keeps_values ? facts_of_column(lineage, child) : nullptr;
  }
  if (expression.GetExpressionType() != duckdb::ExpressionType::BOUND_COLUMN_REF) return nullptr;
  const auto found = lineage.taints.find(expression.Cast<BoundColumnRefExpression>().binding);
  return found == lineage.taints.end() ? nullptr : &found->second.facts;
}

PrivateColumn make_row_local(PlanLineage& lineage, const RowProvenance& rows, ExpressionPtr& expression) {
  fold_constants(lineage.connection.context(), expression);
  const PrivateColumn* column = facts_of_column(lineage, *expression);
  PrivateColumn facts = column != nullptr ? *column : PrivateColumn();
  if (column != nullptr && expression->GetExpressionType() == duckdb::ExpressionType::BOUND_COLUMN_REF) return facts;
  // A function that keeps state, as random() does, could carry something from one entity's row to another's.
  if (expression->IsVolatile())
    refuse_private(lineage, rows, "its rows cannot be given to a random function, or to error()");
  if (const auto entity = entity_chosen_by(lineage, *expression)) facts = {.entity_of = entity, .may_be_null = true};
  facts.growth = GrowthCheck(lineage, rows).of(*expression);
  facts.public_values = public_values_of(lineage, *expression);
  facts.bounds = bounds_of(*expression, [&](const BoundColumnRefExpression& each) {
    const PrivateColumn* known = facts_of_column(lineage, each);
    return known != nullptr ? known->bounds : ValueBounds();
  });
  null_on_error(lineage.connection, expression, needs_row_by_row);
  return facts;
}

void narrow_public_values(PlanLineage& lineage, const Expression& condition) {
  const auto column = only_listed_column(lineage, condition);
  if (!column) return;
  auto& values = lineage.taints.at(*column).facts.public_values;
  auto passing = std::make_shared<PublicValues>(*values);
  std::erase_if(passing->values, [&](const auto& each) {
    const duckdb::Value result = value_at(lineage.connection.context(), condition, each.second);
    return result.IsNull() || !result.GetValue<bool>();
  });
  values = std::move(passing);
}

}  // namespace stipule::privacy
