#include "postgres/translate/comparisons.hpp"

#include "base/strings.hpp"
#include "postgres/translate/casts.hpp"
#include "postgres/translate/functions.hpp"
#include "postgres/translate/volatile_calls.hpp"

namespace stipule::postgres {
namespace {

std::string comparable_sql(std::string_view name, const Term& value) {
  return name == "=" || name == "<>" || name == kIsDistinct ? canonical(value).sql : sort_key(value);
}

// `decimal < text` is `decimal < ceil(text)` at the decimal's scale, which keeps the work off each row of the decimal.
std::string bound_for(const Term& text, const DecimalDigits& digits, bool rounds_up) {
  return fmt::format("CAST(pg_numeric_{}({}, {}) AS DECIMAL(38,{}))", rounds_up ? "ceil" : "floor", text.sql,
                     digits.scale, digits.scale);
}

std::pair<std::string, std::string> exact_operands(Context& context, std::string_view name, const Term& left,
                                                   const Term& right) {
  // A bare integer compares alike, and is quicker to bind than a cast.
  if (const auto number = right.integer_constant(); number && left.is_integer())
    return {left.sql, std::to_string(*number)};
  if (!left.is_numeric_text() && !right.is_numeric_text()) return {left.sql, right.sql};
  const auto left_digits = cast(context, left, TypeId::Numeric).digits;
  const auto right_digits = cast(context, right, TypeId::Numeric).digits;
  const bool is_order = base::is_any_of(name, "<", "<=", ">", ">=") && !left.constant && !right.constant;
  const bool rounds_right_up = name == "<" || name == ">=";
  if (is_order && left_digits) return {left.sql, bound_for(right, *left_digits, rounds_right_up)};
  if (is_order && right_digits) return {bound_for(left, *right_digits, !rounds_right_up), right.sql};
  return {sort_key(numeric_text(left)), sort_key(numeric_text(right))};
}

Term compare_rows(Context& context, std::string_view name, const Terms& left, const Terms& right) {
  if (left.size() != right.size()) fail_sql(sqlstate::kSyntaxError, "unequal number of entries in row expressions");
  if (base::is_any_of(name, "=", "<>", kIsDistinct)) {
    Terms tests;
    for (std::size_t i = 0; i < left.size(); ++i) tests.push_back(compare(context, name, left[i], right[i]));
    return term_of(TypeId::Bool, "({})", joined_sql(tests, name == "=" ? " AND " : " OR "));
  }
  // The first pair that is not equal decides.
  std::string sql = "CASE";
  for (std::size_t i = 0; i < left.size(); ++i) {
    sql += fmt::format(" WHEN {} IS NOT TRUE THEN {}", compare(context, "=", left[i], right[i]).sql,
                       compare(context, name, left[i], right[i]).sql);
  }
  return term_of(TypeId::Bool, "({} ELSE {} END)", sql, name.ends_with('='));
}

}  // namespace

bool is_comparison(std::string_view name) { return base::is_any_of(name, "=", "<>", "<", "<=", ">", ">="); }

std::pair<std::string, std::string> comparison_operands(Context& context, std::string_view name, const Term& left,
                                                        const Term& right) {
  Terms both = {left, right};
  const std::optional<Type> type = common_type(both);
  if (!type || type->id == TypeId::Record) fail_no_operator(name, both);
  for (Term& side : both) {
    if (side.type.id == TypeId::Unknown) side = cast(context, side, *type);
  }
  if (both[0].is_number() && !both[0].is_float() && !both[1].is_float())
    return exact_operands(context, name, both[0], both[1]);
  Type shared = *type;
  if (shared.id == TypeId::Float4 && both[0].type.id != both[1].type.id) shared.id = TypeId::Float8;
  // A column that is left as it is can be used to skip files.
  const auto is_local_column = [](const Term& side) { return side.table != 0 && !side.is(TypeId::Timestamptz); };
  if (shared == Type{TypeId::Timestamptz} && context.is_utc && std::ranges::any_of(both, is_local_column))
    shared.id = TypeId::Timestamp;
  // `character` with `text` compares as text, whichever comes first.
  if (shared == Type{TypeId::Bpchar} && (both[0].is(TypeId::Text) || both[1].is(TypeId::Text)))
    shared.id = TypeId::Text;
  for (Term& side : both) side = cast(context, side, shared);
  if (shared.is_array) unify(context, both, name);
  return {comparable_sql(name, both[0]), comparable_sql(name, both[1])};
}

Term compare(Context& context, std::string_view name, const Term& left, const Term& right) {
  if (left.is(TypeId::Record) && right.is(TypeId::Record)) {
    // Between such rows, PostgreSQL takes two nulls to be equal.
    const auto is_row = [](const Term& field) { return field.is(TypeId::Record); };
    if ((left.is_composite || right.is_composite || std::ranges::any_of(left.parts, is_row)) && name != kIsDistinct)
      fail_unsupported("only rows that are written out can be compared; list their fields");
    return compare_rows(context, name, left.parts, right.parts);
  }
  const auto [left_sql, right_sql] = comparison_operands(context, name, left, right);
  return term_of(TypeId::Bool, "({} {} {})", left_sql, name, right_sql);
}

Term in_list(Context& context, Terms values) {
  // PostgreSQL gives only the constants one type. That changes an answer only where a float would round.
  const bool has_float = std::ranges::any_of(values, &Term::is_float);
  const auto others = std::stable_partition(
      values.begin() + 1, values.end(), [&](const Term& each) { return !has_float || each.constant || each.is_null; });
  Terms tests;
  // DuckDB may turn IN into comparisons that each work out the operand again.
  const bool can_list = !values[0].is(TypeId::Record) && !has_volatile_call(values[0]);
  if (Terms listed(values.begin(), others); listed.size() > 2 && can_list && common_type(listed)) {
    unify(context, listed, "IN");
    std::ranges::transform(listed, listed.begin(), canonical);
    tests.push_back(
        term_of(TypeId::Bool, "({} IN ({}))", listed[0].sql, joined_sql({listed.begin() + 1, listed.end()})));
    values.erase(values.begin() + 1, others);
  }
  std::size_t size = 0;
  for (std::size_t i = 1; i < values.size(); ++i) {
    tests.push_back(compare(context, "=", values[0], values[i]));
    require_translatable(size += tests.back().sql.size());
  }
  return term_of(TypeId::Bool, "({})", joined_sql(tests, " OR "));
}

Term compare_with_array(Context& context, const std::string& name, bool is_all, const Term& left, const Term& array) {
  const Term value = array.type.id == TypeId::Unknown ? with_known_type(context, left) : left;
  const Term list = array.type.id == TypeId::Unknown ? cast(context, array, Type{value.type.id, true}) : array;
  if (!list.type.is_array) fail_sql("42809", "op ANY/ALL (array) requires array on right side");
  const Term test = apply_operator(context, name, {value, list.element("_e")});
  if (!test.is(TypeId::Bool)) fail_sql("42809", "op ANY/ALL (array) requires operator to yield boolean");
  const bool is_membership = name == (is_all ? "<>" : "=");
  // A list would make a real of each of its numbers, where `=` makes a double of both sides.
  if (is_membership && !list.parts.empty() && !value.is(TypeId::Float4) && !list.parts[0].is(TypeId::Float4)) {
    Terms values = list.parts;
    values.insert(values.begin(), value);
    return term_of(TypeId::Bool, "({}{})", is_all ? "NOT " : "", in_list(context, std::move(values)).sql);
  }
  // A lambda cannot hold a subquery, so the value comes in beside each element.
  const Term known = value.is_unknown() ? cast(context, value, list.type.id) : value;
  const std::string each =
      apply_operator(context, name, {known.with_sql("struct_extract(_p, 2)"), list.element("struct_extract(_p, 1)")})
          .sql;
  const std::string tests = fmt::format(
      "list_transform(list_zip({0}, list_resize([{1}], len({0}), {1})), lambda _p: {2})", list.sql, known.sql, each);
  return term_of(
      TypeId::Bool,
      "CASE WHEN {0} IS NULL THEN NULL WHEN list_contains({1}, {2}) THEN {2} WHEN list_count({1}) = len({0}) "
      "THEN {3} END",
      list.sql, tests, !is_all, is_all);
}

}  // namespace stipule::postgres
