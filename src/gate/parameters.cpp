// A query's parameters enter its plan as constants, so the gate treats them as it does literals.
#include <ranges>

#include <duckdb/common/types/decimal.hpp>
#include <duckdb/function/lambda_functions.hpp>
#include <duckdb/parser/statement/select_statement.hpp>

#include "base/plugins/regex.hpp"
#include "base/strings.hpp"
#include "duckdb/value_conversion.hpp"
#include "duckdb/workarounds/nested_comparisons.hpp"
#include "gate/steps.hpp"

namespace stipule::gate {
namespace {

using InferredTypes = duckdb::case_insensitive_map_t<LogicalType>;

constexpr int kDecimalDigits = duckdb::Decimal::MAX_WIDTH_DECIMAL;
// Inference plans a query again for each parameter that is in doubt, so this bounds its cost.
constexpr int kMostDoubtfulParameters = 16;

// Whether a value of this type can be given as such. Any other is given as text, which SQL casts.
bool is_parameter_type(const cel::ColumnType& type) {
  using enum cel::ColumnKind;
  if (type.kind != List) return !base::is_any_of(type.kind, Opaque, Struct, Map);
  // A list is written as JSON, which holds no bytes. Its durations would be read as counts.
  return is_parameter_type(type.element()) && !base::is_any_of(type.element().kind, Binary, Duration);
}

// The width that a literal of this decimal would have, or the greatest of those in a list.
int literal_width(const duckdb::Value& value) {
  if (value.IsNull()) return 1;
  if (value.type().id() == LogicalTypeId::DECIMAL)
    return static_cast<int>(std::ranges::count_if(value.ToString(), base::is_digit));
  int width = 1;
  for (const duckdb::Value& each : duckdb::ListValue::GetChildren(value)) width = std::max(width, literal_width(each));
  return width;
}

// Where two decimals together need more than 38 digits, DuckDB may round one. So a parameter claims no spare digits.
duckdb::Value with_narrow_decimals(const duckdb::Value& value) {
  if (!duckdb::TypeVisitor::Contains(value.type(), LogicalTypeId::DECIMAL)) return value;
  return value.DefaultCastAs(duckdb::TypeVisitor::VisitReplace(value.type(), [&](const LogicalType& part) {
    if (part.id() != LogicalTypeId::DECIMAL) return part;
    const std::uint8_t scale = duckdb::DecimalType::GetScale(part);
    return LogicalType::DECIMAL(std::clamp<int>(literal_width(value), scale, kDecimalDigits), scale);
  }));
}

duckdb::Value parameter_value(Connection& connection, const Parameter& parameter) {
  auto type = cel::ColumnType::parse_stored(parameter.type);
  if (!type || !is_parameter_type(*type))
    fail_for_caller(ErrorCode::InvalidRequest, "a parameter cannot be of the type `{}`", base::excerpt(parameter.type));
  if (!parameter.text) return duckdb::Value();
  const bool is_bytes = type->kind == cel::ColumnKind::Binary;
  if (is_bytes) return duckdb::Value::BLOB_RAW(*parameter.text);
  const bool is_duration = type->kind == cel::ColumnKind::Duration;
  if (is_duration) type->scale = 6;
  Vector cell(connection.stored_type(*type), 1);
  if (!base::is_utf8(*parameter.text) || !parse_into(cell, 0, *parameter.text, *type))
    fail_for_caller(ErrorCode::InvalidRequest, "the parameter `{}` is not {}", base::excerpt(*parameter.text),
                    type->name());
  const duckdb::Value value = cell.GetValue(0);
  // A duration is stored as a count, but a query sees an interval.
  if (is_duration) return duckdb::Value::INTERVAL(duckdb::Interval::FromMicro(value.GetValue<std::int64_t>()));
  // A small integer is an INTEGER, as a literal is, since many functions take no wider type.
  if (value.type() == LogicalType::BIGINT && std::in_range<std::int32_t>(value.GetValue<std::int64_t>()))
    return value.DefaultCastAs(LogicalType::INTEGER);
  return with_narrow_decimals(value);
}

// DuckDB's IsComplete has its test of a decimal the wrong way round.
bool is_resolved(const LogicalType& type) {
  return !duckdb::TypeVisitor::Contains(type, [](const LogicalType& part) {
    if (part.id() == LogicalTypeId::DECIMAL || part.IsNested()) return !part.AuxInfo();
    return !part.IsComplete();
  });
}

// Null if the query does not bind with these values. If the fault is the query's own, its real plan will report it.
std::unique_ptr<duckdb::Planner> try_planning(const PlannerFactory& new_planner, const duckdb::SQLStatement& statement,
                                              const ParameterValues& values) {
  auto planner = new_planner();
  planner->parameter_data = values;
  try {
    planner->CreatePlan(statement.Copy());
  } catch (const duckdb::Exception& error) {
    using enum duckdb::ExceptionType;
    if (base::is_any_of(duckdb::ErrorData(error).Type(), BINDER, PARAMETER_NOT_ALLOWED)) return nullptr;
    throw;
  }
  return planner;
}

// The types that the planner infers for the parameters that are not in `known`. It leaves out those that could be any.
InferredTypes infer_types(const PlannerFactory& new_planner, const duckdb::SQLStatement& statement,
                          ParameterValues known) {
  InferredTypes types;
  // The binder stops at a call that it cannot resolve, such as `? || 'a'`. With a null there, it gets further.
  for (int plans = 0; plans < kMostDoubtfulParameters; ++plans) {
    const auto planner = try_planning(new_planner, statement, known);
    if (!planner) break;
    for (const auto& [name, data] : planner->value_map) {
      if (known.contains(name) || !is_resolved(data->return_type)) continue;
      types.emplace(name, data->return_type);
      known.emplace(name, duckdb::BoundParameterData(duckdb::Value(data->return_type)));
    }
    if (planner->plan) break;
    std::size_t unresolved = 1;
    while (known.contains(std::to_string(unresolved))) ++unresolved;
    known.emplace(std::to_string(unresolved), duckdb::BoundParameterData(duckdb::Value()));
    if (known.size() >= statement.named_param_map.size()) break;
  }
  return types;
}

// Text that is a number with a point or an exponent, which a cast to an exact type may round.
bool is_fraction(const Parameter& parameter) {
  if (!parameter.text || (parameter.type != "utf8" && parameter.type != "string")) return false;
  const std::string_view text = base::trim(*parameter.text);
  if (text.find_first_of(".eE") == std::string_view::npos) return false;
  static const auto kNumber = compile_regex(R"([+-]?(\d[\d_]*\.?[\d_]*|\.\d[\d_]*)([eE][+-]?\d+)?)");
  return kNumber->matches_whole(text);
}

// The text as a decimal, of the least scale that keeps its value.
duckdb::Value exact_number(const duckdb::BoundParameterData& parameter) {
  const std::string text(base::trim(parameter.GetValue().ToString()));
  for (int scale = 0; scale <= kDecimalDigits; ++scale) {
    Vector cell(LogicalType::DECIMAL(kDecimalDigits, scale), 1);
    if (parse_into(cell, 0, text, cel::ColumnType::of(cel::ColumnKind::Decimal, kDecimalDigits, scale)))
      return with_narrow_decimals(cell.GetValue(0));
  }
  fail_for_caller(ErrorCode::InvalidRequest, "the parameter `{}` is not a number of at most {} digits",
                  base::excerpt(text), kDecimalDigits);
}

// What a plan makes of each text constant. Copies of a value share its text, so the address tells a parameter from
// others that are equal to it.
class TextUses {
 public:
  struct Use {
    std::optional<int> least_scale;  // Of the exact types that it is cast to.
    bool stays_text = false;
  };

  explicit TextUses(duckdb::LogicalOperator& plan) { visit(plan); }

  [[nodiscard]] Use of(const duckdb::Value& text) { return uses_[&duckdb::StringValue::Get(text)]; }

 private:
  void visit(duckdb::LogicalOperator& op) {
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(
        op, [&](ExpressionPtr* each) { visit(**each, (*each)->return_type); });
    for (const Plan& child : op.children) visit(*child);
  }

  // `target` is the type that the value is cast to, or else its own.
  void visit(const Expression& value, const LogicalType& target) {
    using enum duckdb::ExpressionType;
    if (value.type == VALUE_CONSTANT) return note(value.Cast<duckdb::BoundConstantExpression>().value, target);
    if (value.type == OPERATOR_CAST) {
      const bool is_text = value.return_type == LogicalType::VARCHAR;
      return visit(*value.Cast<duckdb::BoundCastExpression>().child, is_text ? target : value.return_type);
    }
    const auto* call = dynamic_cast<const duckdb::BoundFunctionExpression*>(&value);
    const bool gives_an_operand = base::is_any_of(value.type, CASE_EXPR, OPERATOR_COALESCE);
    const bool is_constructor = call != nullptr && target.id() == value.return_type.id() &&
                                base::is_any_of(call->function.name, "list_value", "row", "struct_pack");
    idx_t position = 0;
    duckdb::ExpressionIterator::EnumerateChildren(value, [&](const Expression& child) {
      if (child.type == VALUE_CONSTANT && base::is_any_of(value.type, OPERATOR_IS_NULL, OPERATOR_IS_NOT_NULL)) return;
      if (gives_an_operand) return visit(child, target);
      visit(child, is_constructor ? member_type(target, position++) : child.return_type);
    });
    const auto* lambda = call != nullptr ? dynamic_cast<duckdb::ListLambdaBindData*>(call->bind_info.get()) : nullptr;
    if (lambda != nullptr && lambda->lambda_expr) visit(*lambda->lambda_expr, lambda->lambda_expr->return_type);
  }

  static LogicalType member_type(const LogicalType& type, idx_t position) {
    if (type.id() == LogicalTypeId::LIST) return duckdb::ListType::GetChildType(type);
    const auto& members = duckdb::StructType::GetChildTypes(type);
    return position < members.size() ? members[position].second : LogicalType::VARCHAR;
  }

  void note(const duckdb::Value& constant, const LogicalType& type) {
    if (constant.IsNull() || constant.type() != LogicalType::VARCHAR) return;
    Use& use = uses_[&duckdb::StringValue::Get(constant)];
    const bool is_decimal = type.id() == LogicalTypeId::DECIMAL;
    use.stays_text = use.stays_text || !type.IsNumeric();
    if (!is_decimal && !type.IsIntegral()) return;
    use.least_scale =
        std::min<int>(use.least_scale.value_or(kDecimalDigits), is_decimal ? duckdb::DecimalType::GetScale(type) : 0);
  }

  std::map<const std::string*, Use> uses_;
};

// Text takes the type of what it is compared with, so '1.505' would be rounded, and would equal a price of 1.51.
void keep_digits_of_text(const PlannerFactory& new_planner, const duckdb::SQLStatement& statement,
                         const std::vector<Parameter>& supplied, ParameterValues& values) {
  std::vector<std::string> fractions;
  for (std::size_t i = 0; i < supplied.size(); ++i) {
    if (is_fraction(supplied[i])) fractions.push_back(std::to_string(i + 1));
  }
  if (fractions.empty()) return;
  auto planner = try_planning(new_planner, statement, values);
  // A call such as `price * ?` takes no text at all.
  const auto try_as_numbers = [&](const std::vector<std::string>& names) {
    if (planner) return;
    ParameterValues tried = values;
    for (const std::string& name : names) tried.at(name) = duckdb::BoundParameterData(exact_number(values.at(name)));
    planner = try_planning(new_planner, statement, tried);
    if (planner) values = std::move(tried);
  };
  for (const std::string& name : fractions | std::views::take(kMostDoubtfulParameters)) try_as_numbers({name});
  if (fractions.size() > 1) try_as_numbers(fractions);
  if (!planner || !planner->plan) return;
  mend_nested_comparisons(planner->context, *planner->plan);
  TextUses uses(*planner->plan);
  for (const std::string& name : fractions) {
    if (values.at(name).GetValue().type() != LogicalType::VARCHAR) continue;
    const TextUses::Use use = uses.of(values.at(name).GetValue());
    if (!use.least_scale) continue;
    const duckdb::Value number = exact_number(values.at(name));
    if (duckdb::DecimalType::GetScale(number.type()) <= *use.least_scale) continue;
    if (use.stays_text)
      fail_for_caller(ErrorCode::InvalidRequest,
                      "the parameter ${} is used both as text and as a number, which would be rounded; send it twice",
                      name);
    values.at(name) = duckdb::BoundParameterData(number);
  }
}

std::string described_type(const LogicalType& type) {
  // A sum of integers has 128 bits here, and 64 in a result.
  if (type.id() == LogicalTypeId::HUGEINT) return "int64";
  const cel::ColumnType column_type = column_type_of(type);
  return is_parameter_type(column_type) ? column_type.name() : "utf8";
}

}  // namespace

ParameterValues bind_parameters(Connection& connection, const PlannerFactory& new_planner,
                                const duckdb::SQLStatement& statement, const std::vector<Parameter>& supplied) {
  ParameterValues values;
  for (const Parameter& parameter : supplied)
    values.emplace(std::to_string(values.size() + 1),
                   duckdb::BoundParameterData(parameter_value(connection, parameter)));
  const auto& declared_parameters = statement.named_param_map;
  if (declared_parameters.size() != values.size() ||
      !std::ranges::all_of(declared_parameters, [&](const auto& each) { return values.contains(each.first); })) {
    fail_for_caller(ErrorCode::InvalidRequest,
                    "the query has {}, and is given {}; they are written `?`, or `$1`, `$2` and so on",
                    base::pluralize(std::ssize(declared_parameters), "parameter"), supplied.size());
  }
  keep_digits_of_text(new_planner, statement, supplied, values);
  return values;
}

ParameterValues placeholder_parameters(const PlannerFactory& new_planner, const duckdb::SQLStatement& statement,
                                       std::vector<Column>& described) {
  const InferredTypes types = infer_types(new_planner, statement, {});
  ParameterValues values;
  while (values.size() < statement.named_param_map.size()) {
    const std::string name = std::to_string(values.size() + 1);
    if (!statement.named_param_map.contains(name))
      fail_for_caller(ErrorCode::InvalidRequest, "parameters are written `?`, or `$1`, `$2` and so on");
    const auto found = types.find(name);
    const bool is_known = found != types.end();
    described.push_back({"$" + name, is_known ? described_type(found->second) : "utf8"});
    values.emplace(name, duckdb::BoundParameterData(is_known ? duckdb::Value(found->second) : duckdb::Value()));
  }
  return values;
}

}  // namespace stipule::gate
