#include "postgres/translate/aggregates.hpp"

#include "base/strings.hpp"
#include "postgres/translate/casts.hpp"
#include "postgres/translate/functions.hpp"

namespace stipule::postgres {
namespace {

class AggregateTranslator {
 public:
  AggregateTranslator(Context& context, const AggregateCall& call) : context_(context), call_(call) {}

  using Method = Term (AggregateTranslator::*)() const;

  static Method method_for(const std::string& name) {
    using Self = AggregateTranslator;
    static const std::map<std::string, Method> kMethods = [] {
      std::map<std::string, Method> methods;
      for (const auto& [names, method] : std::initializer_list<std::pair<std::string_view, Method>>{
               {"count", &Self::count},
               {"sum", &Self::sum},
               {"avg", &Self::average},
               {"min max", &Self::extreme},
               {"any_value", &Self::any_value},
               {"bool_and bool_or every bit_and bit_or bit_xor", &Self::bitwise},
               {"variance var_samp var_pop stddev stddev_samp stddev_pop", &Self::spread},
               {"corr covar_pop covar_samp regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx "
                "regr_sxy regr_syy",
                &Self::regression},
               {"string_agg", &Self::string_agg},
               {"array_agg", &Self::array_agg},
               {"json_agg jsonb_agg json_object_agg jsonb_object_agg", &Self::json_agg},
               {"percentile_cont percentile_disc mode", &Self::ordered_set},
               {"grouping", &Self::grouping},
               {"row_number rank dense_rank percent_rank cume_dist ntile", &Self::ranking},
               {"lag lead first_value last_value nth_value", &Self::other_row}}) {
        for (const std::string& each : base::split(names, ' ')) methods[each] = method;
      }
      return methods;
    }();
    return kMethods.contains(name) ? kMethods.at(name) : nullptr;
  }

  [[nodiscard]] Term run() const {
    const Method method = method_for(call_.name);
    const bool needs_window = method == &AggregateTranslator::ranking || method == &AggregateTranslator::other_row;
    if (needs_window && call_.over.empty()) fail_sql("42809", "window function {} requires an OVER clause", call_.name);
    require((method == &AggregateTranslator::ordered_set) == call_.ranked.has_value());
    require(!call_.is_star || call_.name == "count" || needs_window);
    return (this->*method)();
  }

 private:
  void require(bool condition) const {
    if (!condition) fail_no_function(call_.name, call_.arguments);
  }

  // Suppression withholds a sum of an expression that is mostly zero, as a part of a whole may well be.
  void require_unsuppressed(std::string_view type, std::string_view remedy) const {
    if (context_.reads_suppressed)
      fail_unsupported("{} of {} is not supported in a query of a table with suppression; {}", call_.name, type,
                       remedy);
  }

  [[nodiscard]] Term only_argument() const {
    require(call_.arguments.size() == 1);
    return argument(0);
  }

  [[nodiscard]] Term argument(std::size_t position) const {
    const Term value = with_known_type(context_, call_.arguments.at(position));
    return call_.is_distinct ? canonical(value) : value;
  }

  [[nodiscard]] std::string duckdb(std::string_view function, const std::string& arguments,
                                   const std::string& order = {}) const {
    return fmt::format("{}({}{}{}{}){}{}", function, call_.is_distinct ? "DISTINCT " : "", arguments,
                       order.empty() ? "" : " ORDER BY ", order, call_.filter, call_.over);
  }

  // The privacy layer makes a DOUBLE of a noised aggregate that is a result column as it stands.
  [[nodiscard]] std::string release(std::string_view function, const Term& value) const {
    return value.is_noised ? fmt::format("coalesce({}, NULL)", duckdb(function, value.sql))
                           : duckdb(function, value.sql);
  }

  // PostgreSQL finds distinct values by sorting them, and queries rely on that.
  [[nodiscard]] std::string in_order(std::string_view function, const Term& value, const std::string& arguments) const {
    return duckdb(function, arguments, call_.order.empty() && call_.is_distinct ? sort_key(value) : call_.order);
  }

  [[nodiscard]] Term count_of(const Term& value) const { return {release("count", value), {TypeId::Int8}}; }

  [[nodiscard]] Term count() const {
    if (call_.is_star) return {duckdb("count", "*"), {TypeId::Int8}};
    require(call_.arguments.size() == 1);
    return count_of(argument(0));
  }

  [[nodiscard]] Term sum_of(const Term& value) const {
    if (value.is(TypeId::Interval)) {
      if (call_.is_distinct) fail_unsupported("DISTINCT is not supported in a sum of intervals");
      require_unsuppressed("intervals", "give it extract(epoch FROM …)");
      const auto part = [&](const std::string& sql) {
        return fmt::format("CAST({} AS BIGINT)", duckdb("sum", fmt::format(fmt::runtime(sql), value.sql)));
      };
      return term_of(TypeId::Interval, "(to_months({}) + to_days({}) + to_microseconds({}))",
                     part("year({0}) * 12 + month({0})"), part("day({0})"),
                     part("hour({0}) * 3600000000 + minute({0}) * 60000000 + microsecond({0})"));
    }
    require(value.is_number());
    Term total = term_of(value.is(TypeId::Int8) ? TypeId::Numeric
                         : value.is_integer()   ? TypeId::Int8
                                                : value.type.id,
                         "");
    total.is_padded = value.is_padded;
    if (total.is(TypeId::Numeric) && !value.is_numeric_text())
      total.digits = decimal_term("", {DecimalDigits::kMost, value.digits ? value.digits->scale : 0}).digits;
    total.sql = fmt::format("CAST({} AS {})", release(value.is_numeric_text() ? "pg_numeric_sum" : "sum", value),
                            total.duckdb_type());
    return total;
  }

  [[nodiscard]] Term sum() const { return sum_of(only_argument()); }

  [[nodiscard]] Term average() const {
    const Term value = only_argument();
    // A noisy count may be zero, so it must not be a divisor.
    const bool may_have_noise = value.is_noised || (context_.reads_private && !value.is_numeric_text());
    if (value.is_float() || (may_have_noise && value.is_number())) {
      const Term mean{release("avg", value), {TypeId::Float8}};
      return value.is_float() ? mean : cast(context_, mean, TypeId::Numeric);
    }
    const Term total = sum_of(value);
    return apply_operator(context_, "/",
                          {total.is_integer() ? cast(context_, total, TypeId::Numeric) : total, count_of(value)});
  }

  [[nodiscard]] Term extreme() const {
    const Term given = only_argument();
    require(!given.is(TypeId::Bool) && !given.is(TypeId::Uuid));
    const Term value =
        given.is(TypeId::Varchar) || given.is(TypeId::Name) ? cast(context_, given, TypeId::Text) : given;
    const std::string key = sort_key(value);
    return value.with_sql(key == value.sql ? duckdb(call_.name, key)
                                           : duckdb("arg_" + call_.name, value.sql + ", " + key));
  }

  [[nodiscard]] Term any_value() const {
    return only_argument().with_sql(duckdb(call_.name, argument(0).sql, call_.order));
  }

  [[nodiscard]] Term bitwise() const {
    require(call_.arguments.size() == 1);
    const Term value =
        call_.name.starts_with("bit") ? argument(0) : coerce(context_, call_.arguments[0], TypeId::Bool, call_.name);
    require(value.is_integer() || !call_.name.starts_with("bit"));
    return value.with_sql(duckdb(call_.name == "every" ? "bool_and" : call_.name, value.sql));
  }

  [[nodiscard]] Term spread() const {
    const Term value = only_argument();
    require(value.is_number());
    if (value.is_float()) return {duckdb(call_.name, cast(context_, value, TypeId::Float8).sql), {TypeId::Float8}};
    if (call_.is_distinct)
      fail_unsupported("DISTINCT is not supported in {} of exact numbers; cast to float8", call_.name);
    require_unsuppressed("exact numbers", "cast to float8");
    const Term exact = cast(context_, value, TypeId::Numeric);
    return term_of(TypeId::Numeric, "pg_numeric_variance({}, {}, {}, {}, {})", count_of(value).sql,
                   numeric_text(sum_of(exact)).sql, numeric_text(sum_of(arithmetic(context_, '*', exact, exact))).sql,
                   !call_.name.ends_with("pop"), call_.name.starts_with("stddev"));
  }

  [[nodiscard]] Term regression() const {
    require(call_.arguments.size() == 2);
    const Terms pair = {coerce(context_, call_.arguments[0], TypeId::Float8, call_.name),
                        coerce(context_, call_.arguments[1], TypeId::Float8, call_.name)};
    const std::string sql = duckdb(call_.name, joined_sql(pair));
    if (call_.name == "regr_count") return term_of(TypeId::Int8, "CAST({} AS BIGINT)", sql);
    if (!base::is_any_of(call_.name, "corr", "regr_slope", "regr_intercept", "regr_r2")) return {sql, {TypeId::Float8}};
    // Where a variable is constant, DuckDB gives NaN and PostgreSQL null.
    const std::string varies =
        call_.name != "corr" ? "" : fmt::format(" AND {} <> 0", duckdb("regr_syy", joined_sql(pair)));
    return term_of(TypeId::Float8, "(CASE WHEN {} <> 0{} THEN {} END)", duckdb("regr_sxx", joined_sql(pair)), varies,
                   sql);
  }

  [[nodiscard]] Term string_agg() const {
    require(call_.arguments.size() == 2 && argument(0).is_text() && argument(1).is_text());
    const std::string separator = constant_of(argument(1), "the separator of string_agg").value_or("");
    return {in_order("string_agg", argument(0), argument(0).sql + ", " + string_sql(separator)), {TypeId::Text}};
  }

  [[nodiscard]] Term array_agg() const {
    const Term value = only_argument();
    return value.array(in_order("list", value, value.sql));
  }

  [[nodiscard]] Term json_agg() const {
    const bool is_object = call_.name.ends_with("object_agg");
    require(call_.arguments.size() == (is_object ? 2U : 1U));
    if (call_.is_distinct) {
      if (is_object) fail_unsupported("DISTINCT is not supported in {}", call_.name);
      const Term values = array_agg();
      const Term each = json_of(context_, values.element("_e"));
      return as_asked(
          fmt::format("'[' || array_to_string(list_transform({}, lambda _e: coalesce({}, 'null')), ', ') || ']'",
                      values.sql, each.sql));
    }
    const Term last = argument(call_.arguments.size() - 1);
    const std::string value = fmt::format("coalesce({}, 'null')", json_of(context_, last).sql);
    if (!is_object) {
      const bool is_nested = last.is(TypeId::Record) || last.type.is_array;
      return as_asked(fmt::format("'[' || {} || ']'",
                                  duckdb("string_agg", value + (is_nested ? ", ', \n '" : ", ', '"), call_.order)));
    }
    const std::string key = json_key(context_, argument(0));
    return as_asked(fmt::format("'{{ ' || {} || ' }}'",
                                duckdb("string_agg", fmt::format("{} || ' : ' || {}, ', '", key, value), call_.order)));
  }

  [[nodiscard]] Term as_asked(const std::string& json) const {
    return cast(context_, term_of(TypeId::Json, "({})", json),
                call_.name.starts_with("jsonb") ? TypeId::Jsonb : TypeId::Json);
  }

  [[nodiscard]] std::string sorted_list(const Term& value) const {
    const std::string_view direction = call_.order.starts_with("DESC") ? "DESC" : "ASC";
    const std::string key = sort_key(value);
    if (key != value.sql) return duckdb("list", value.sql, fmt::format("{} {} NULLS LAST", key, direction));
    return fmt::format("list_sort({}, '{}', 'NULLS LAST')", duckdb("list", value.sql), direction);
  }

  // DuckDB's own rounds the position in another way, and has no arithmetic of intervals like PostgreSQL's.
  [[nodiscard]] Term listed_percentile(const Term& value, const Term& fraction) const {
    const std::string part =
        "(CASE WHEN _e NOT BETWEEN 0 AND 1 THEN pg_fail('22003', 'a percentile must be between 0 and 1') ELSE _e END)";
    const std::string place = fmt::format("({} * (list_count(_l) - 1))", part);
    const auto at = [](const std::string& position) {
      return fmt::format("list_extract(_l, CAST({} AS BIGINT))", position);
    };
    const std::string each =
        call_.name == "percentile_disc"
            ? at(fmt::format("ceil({0} * list_count(_l)) + CAST({0} = 0 AS INTEGER)", part))
            : fmt::format("{0} + pg_interval_multiply({1} - {0}, {2} - floor({2}))",
                          at(fmt::format("floor({}) + 1", place)), at(fmt::format("ceil({}) + 1", place)), place);
    const bool is_array = fraction.type.is_array;
    const Term all =
        value.array(fmt::format("list_extract(list_transform([{}], lambda _l: CASE WHEN list_count(_l) > 0 THEN "
                                "list_transform({}, lambda _e: {}) END), 1)",
                                sorted_list(value), is_array ? fraction.sql : "[" + fraction.sql + "]", each));
    return is_array ? all : value.with_sql(fmt::format("list_extract({}, 1)", all.sql));
  }

  [[nodiscard]] Term ordered_set() const {
    require(call_.arguments.size() == (call_.name == "mode" ? 0U : 1U) && call_.over.empty());
    const Term ranked = with_known_type(context_, call_.ranked.value());
    if (call_.name == "mode") {
      if (sort_key(ranked) != ranked.sql)
        fail_unsupported("mode is not supported for this {}; use a numeric(p, s) or a float8", ranked.type.name());
      // Of values that are as frequent, DuckDB gives the first that it met.
      return ranked.with_sql(fmt::format("list_mode({})", sorted_list(ranked)));
    }
    const bool is_array = call_.arguments[0].type.is_array;
    const Term fraction = cast(context_, call_.arguments[0], Type{TypeId::Float8, is_array});
    if (call_.name == "percentile_disc" || ranked.is(TypeId::Interval)) return listed_percentile(ranked, fraction);
    const Term value = coerce(context_, ranked, TypeId::Float8, call_.name);
    if (fraction.is_null)
      return (is_array ? value.array("") : value)
          .with_sql(fmt::format("CAST(CASE WHEN count(*) < 0 THEN NULL END AS {}{})", value.duckdb_type(),
                                is_array ? "[]" : ""));
    if (fraction.constant && fraction.constant->starts_with('-'))
      fail_sql(sqlstate::kNumericValueOutOfRange, "a percentile must be between 0 and 1");
    // DuckDB marks a descending order by the fraction's sign, which zero cannot have.
    const bool is_descending = call_.order.starts_with("DESC");
    if (is_descending && !fraction.constant)
      fail_unsupported("a descending percentile must be one literal or parameter");
    if (is_descending && fraction.constant.value().find_first_of("123456789") == std::string::npos)
      return value.with_sql(duckdb("max", value.sql));
    const std::string sql = fmt::format("{}({}) WITHIN GROUP (ORDER BY {} {}){}", call_.name, fraction.sql, value.sql,
                                        call_.order, call_.filter);
    return is_array ? value.array(sql) : value.with_sql(sql);
  }

  [[nodiscard]] Term grouping() const {
    return term_of(TypeId::Int4, "CAST(GROUPING({}) AS INTEGER)", joined_sql(call_.arguments));
  }

  [[nodiscard]] Term ranking() const {
    const bool is_ntile = call_.name == "ntile";
    require(call_.arguments.size() == (is_ntile ? 1U : 0U));
    if (is_ntile)
      return term_of(TypeId::Int4, "CAST({} AS INTEGER)",
                     duckdb(call_.name, coerce(context_, call_.arguments[0], TypeId::Int4, "ntile").sql));
    return {duckdb(call_.name, ""),
            {call_.name == "percent_rank" || call_.name == "cume_dist" ? TypeId::Float8 : TypeId::Int8}};
  }

  [[nodiscard]] Term other_row() const {
    const std::size_t count = call_.arguments.size();
    require(call_.name == "lag" || call_.name == "lead" ? count >= 1 && count <= 3
                                                        : count == (call_.name == "nth_value" ? 2U : 1U));
    Terms values = {count == 3 ? call_.arguments[0] : argument(0)};
    if (count == 3) {
      values.push_back(call_.arguments[2]);
      unify(context_, values, call_.name);
    }
    if (count > 1) values.insert(values.begin() + 1, coerce(context_, call_.arguments[1], TypeId::Int4, call_.name));
    if (call_.name == "nth_value" && values[1].integer_constant().value_or(1) < 1)
      fail_sql("22016", "argument of nth_value must be greater than zero");
    return values[0].with_sql(duckdb(call_.name, joined_sql(values)));
  }

  Context& context_;
  const AggregateCall& call_;
};

}  // namespace

bool is_aggregate(const std::string& name) { return AggregateTranslator::method_for(name) != nullptr; }

Term translate_aggregate(Context& context, const AggregateCall& call) {
  return AggregateTranslator(context, call).run();
}

}  // namespace stipule::postgres
