#include "spark/kernel_sql.hpp"

#include <cmath>
#include <map>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "spark/java_regex.hpp"

namespace stipule::spark {
namespace {

using cel::ExprNode;
using cel::ExprOp;
using cel::TypeKind;
using SqlText = const std::string&;
using KernelRenderer = std::function<std::string(const ExprNode&, const StringList&)>;

constexpr std::string_view kLower = "abcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kSpaces =
    "\t\n\v\f\r \u0085\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f"
    "\u205f\u3000";

std::string fill_template(std::string_view sql_template, const StringList& args) {
  const auto arg = [&](std::size_t i) { return i < args.size() ? args[i] : ""; };
  return fmt::format(fmt::runtime(sql_template), arg(0), arg(1), arg(2));
}

// For a template that uses each argument once.
KernelRenderer from_template(const std::string& sql_template) {
  return [=](const ExprNode&, const StringList& args) { return fill_template(sql_template, args); };
}

std::string bind_arguments(const std::string& sql_template, StringList args, std::size_t next = 0) {
  if (next == args.size()) return fill_template(sql_template, args);
  return let_bind(std::string(args[next]), [&](SqlText name) {
    args[next] = name;
    return bind_arguments(sql_template, args, next + 1);
  });
}

KernelRenderer from_template_with_reuse(const std::string& sql_template) {
  return [=](const ExprNode&, const StringList& args) { return bind_arguments(sql_template, args); };
}

KernelRenderer unary(const std::function<std::string(SqlText)>& body) {
  return [=](const ExprNode&, const StringList& args) { return let_bind(args[0], body); };
}

// Spark takes sums, and products, to be the same in any order, which would move an overflow or a rounding. It does not
// look through a difference.
KernelRenderer without_reordering(const std::string& sql_template, const std::string& zero) {
  return [=](const ExprNode& node, StringList args) {
    for (std::size_t i = 0; i < args.size(); ++i) {
      if (!node.args[i]->args.empty()) args[i] = fmt::format("({} - {})", args[i], zero);
    }
    return fill_template(sql_template, args);
  };
}

std::string as_uint(SqlText decimal) {
  return let_bind(decimal, [](SqlText value) {
    return case_when(fmt::format("{0} >= 0BD AND {0} <= 18446744073709551615BD", value),
                     fmt::format("try_cast({} AS {})", value, rule_value_type(TypeKind::Uint)));
  });
}

KernelRenderer uint_operation(const std::string& sql_template) {
  return [=](const ExprNode&, const StringList& args) { return as_uint(fill_template(sql_template, args)); };
}

// The divisor is made null where it would fault, so the operator is safe wherever Spark moves it.
KernelRenderer division(const std::string& op) {
  return [=](const ExprNode& node, const StringList& args) {
    const ExprNode& divisor = *node.args[1];
    if (divisor.op == ExprOp::Literal && !divisor.value.is_null() && divisor.value.integer() > 0)
      return fmt::format("({} {} {})", args[0], op, args[1]);
    return bind_arguments(
        "({0} " + op + " CASE WHEN {1} <> 0L AND ({1} <> -1L OR {0} <> -9223372036854775808L) THEN {1} END)", args);
  };
}

bool has_finite_literal(const ExprNode& node) {
  return std::ranges::any_of(node.args, [](const cel::ExprTree& arg) {
    return arg->op == ExprOp::Literal && !arg->value.is_null() && std::isfinite(std::get<double>(arg->value.data));
  });
}

// The difference of two equal infinities is NaN.
KernelRenderer double_comparison(const std::string& op) {
  return [=](const ExprNode& node, const StringList& args) {
    if (has_finite_literal(node)) return fmt::format("({} - {} {} 0D)", args[0], args[1], op);
    return bind_arguments("({0} - {1} " + op + " 0D OR {0} = {1} AND abs({0}) = " + double_literal(HUGE_VAL) + ")",
                          args);
  };
}

KernelRenderer date_part(const std::string& sql_template) {
  return from_template(cast(fill_template(sql_template, {"date_from_unix_date(try_cast({0} AS INT))"}), "BIGINT"));
}

std::string uint_of_double(SqlText value) {
  const std::string half = double_literal(0x1p63);
  return cast(
      fmt::format("CASE WHEN {1} THEN NULL WHEN abs({0}) < {2} THEN try_cast({0} AS BIGINT) WHEN abs({0}) < {3} "
                  "THEN try_cast({0} - {2} AS BIGINT) + 9223372036854775808BD END",
                  value, less_double(value, "0D", false), half, double_literal(0x1p64)),
      rule_value_type(TypeKind::Uint));
}

// A number that is too large, or too small, for a double is a fault.
std::string double_of_string(SqlText text) {
  const std::string infinity = double_literal(HUGE_VAL);
  return fmt::format(
      "CASE WHEN {1} THEN CASE WHEN abs({0}) < {2} AND (abs({0}) > 0D OR NOT {3}) THEN {0} END WHEN {4} THEN {2} "
      "WHEN {5} THEN -{2} WHEN {6} THEN {7} END",
      fmt::format("try_cast({} AS DOUBLE)", text),
      regex_match_sql(text, R"([+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?)"), infinity,
      regex_search_sql(text, "^[+0.-]*[1-9]"), regex_match_sql(text, R"(\+?[iI][nN][fF]([iI][nN][iI][tT][yY])?)"),
      regex_match_sql(text, "-[iI][nN][fF]([iI][nN][iI][tT][yY])?"), regex_match_sql(text, "[+-]?[nN][aA][nN]"),
      double_literal(NAN));
}

// FNV-1a. Spark has no product that wraps round in ANSI mode, so each half is multiplied apart.
std::string bucket_of(SqlText bytes) {
  const std::string mixed = "(_stipule_h ^ CAST(conv(_stipule_b, 16, 10) AS BIGINT))";
  const std::string low = fmt::format("({} & 4294967295L)", mixed);
  return fmt::format(
      "aggregate(regexp_extract_all(hex({0}), '..', 0), -3750763034362895579L, (_stipule_h, _stipule_b) -> "
      "shiftleft(shiftrightunsigned({1}, 32) * 435L + shiftrightunsigned({2} * 435L, 32) + {2} * 256L, 32) | "
      "(({2} * 435L) & 4294967295L), "
      "_stipule_h -> shiftrightunsigned(_stipule_h, 1) % 500000L * 2L + (_stipule_h & 1L))",
      bytes, mixed, low);
}

std::string text_of_date(SqlText days) {
  return cast(fmt::format("date_from_unix_date(try_cast({} AS INT))", days), "STRING");
}

std::string text_of_instant(SqlText micros) {
  const auto part = [&](std::int64_t unit, std::int64_t period, int digits) {
    return fmt::format("lpad(CAST(pmod({}, {}L) div {}L AS STRING), {}, '0')", micros, unit * period, unit, digits);
  };
  constexpr std::int64_t kSecond = base::kMicrosPerSecond;
  return fmt::format(
      "concat({1}, 'T', {2}, ':', {3}, ':', {4}, CASE WHEN {0} % 1000000L = 0L THEN '' WHEN {0} % 1000L = 0L "
      "THEN concat('.', {5}) ELSE concat('.', {6}) END, 'Z')",
      micros, text_of_date(floor_divide(micros, base::kMicrosPerDay)), part(3600 * kSecond, 24, 2),
      part(60 * kSecond, 60, 2), part(kSecond, 60, 2), part(1000, 1000, 3), part(1, kSecond, 6));
}

std::string text_of_decimal(const ExprNode& node, const StringList& args) {
  const std::int64_t scale = node.args[1]->value.integer();
  if (scale == 0) return cast(args[0], "STRING");
  const std::string digits = "CAST(abs({0}) AS STRING)";
  const std::string padded = fmt::format("lpad({0}, greatest(length({0}), {1}), '0')", digits, scale + 1);
  return bind_arguments(
      fmt::format("concat(if({{0}} < 0BD, '-', ''), left({0}, length({0}) - {1}), '.', right({0}, {1}))", padded,
                  scale),
      {args[0]});
}

// Divides an unscaled decimal by a power of ten, in text, since Spark's quotient has at most 32 whole digits.
std::string shifted_right(const ExprNode& node, SqlText decimal) {
  const std::size_t places = fmt::to_string(node.args[1]->value.unscaled()).size() - 1;
  return fmt::format("concat({}, 'E-{}')", cast(decimal, "STRING"), places);
}

std::string round_decimal(const ExprNode& node, const StringList& args) {
  return fmt::format("try_cast({} AS {})", shifted_right(node, args[0]), rule_value_type(TypeKind::Decimal));
}

std::string int_of_decimal(const ExprNode& node, const StringList& args) {
  return let_bind(args[0], [&](SqlText value) {
    const std::string whole = fmt::format("try_subtract({0}, {0} % {1})", value, args[1]);
    return fmt::format("try_cast({} AS BIGINT)", round_decimal(node, {whole}));
  });
}

constexpr std::string_view kCompareDecimals =
    "CAST(CASE WHEN {2} IS NULL THEN NULL WHEN try_multiply({0}, {1}) IS NULL THEN sign({0}) WHEN try_multiply({0}, "
    "{1}) > {2} "
    "THEN 1 WHEN try_multiply({0}, {1}) < {2} THEN -1 ELSE 0 END AS BIGINT)";

KernelRenderer unsupported(const std::string& cause) {
  return [=](const ExprNode&, const StringList&) -> std::string { throw UnsupportedOnSpark(cause); };
}

using KernelRenderers = std::map<std::string, KernelRenderer>;

KernelRenderers arithmetic_kernels() {
  const std::string uint = rule_value_type(TypeKind::Uint);
  return {
      {"add_int", without_reordering("try_add({0}, {1})", "0L")},
      {"subtract_int", from_template("try_subtract({0}, {1})")},
      {"multiply_int", without_reordering("try_multiply({0}, {1})", "0L")},
      {"divide_int", division("div")},
      {"remainder_int", division("%")},
      {"add_uint", uint_operation("({0} + {1})")},
      {"subtract_uint", uint_operation("({0} - {1})")},
      {"multiply_uint", uint_operation("try_multiply({0}, {1})")},
      // `div` gives a BIGINT, which only a quotient by 1 can outgrow.
      {"divide_uint", from_template_with_reuse("CASE WHEN {1} = 1BD THEN {0} ELSE " +
                                               cast("{0} div CASE WHEN {1} > 1BD THEN {1} END", uint) + " END")},
      {"remainder_uint", from_template("try_mod({0}, {1})")},
      {"add_decimal", without_reordering("try_add({0}, {1})", "0BD")},
      {"subtract_decimal", from_template("try_subtract({0}, {1})")},
      {"multiply_decimal", without_reordering("try_multiply({0}, {1})", "0BD")},
      {"compare_decimals", from_template_with_reuse(std::string(kCompareDecimals))},
      {"round_decimal", round_decimal},
      {"add_double", without_reordering("({0} + {1})", "0D")},
      {"subtract_double", from_template("({0} - {1})")},
      {"multiply_double", without_reordering("({0} * {1})", "0D")},
      // The reciprocal of a zero is the infinity of its sign.
      {"divide_double", from_template_with_reuse(
                            "CASE WHEN abs({1}) = 0D THEN ({0} - 0D) * power({1}, -1D) ELSE try_divide({0}, {1}) END")},
      {"equal_double", double_comparison("=")},
      {"less_double", [](const ExprNode&, const StringList& args) { return less_double(args[0], args[1], false); }},
      {"less_equal_double", double_comparison("<=")},
      {"within", from_template_with_reuse("CASE WHEN {0} >= {1} AND {0} <= {2} THEN {0} END")},
      {"floor_divide", [](const ExprNode& node,
                          const StringList& args) { return floor_divide(args[0], node.args[1]->value.integer()); }},
      {"floor_modulo", from_template("pmod({0}, {1})")},
      {"year_of", date_part("year({0})")},
      {"month_of", date_part("month({0}) - 1")},
      {"day_of_month", date_part("dayofmonth({0}) - 1")},
      {"day_of_year", date_part("dayofyear({0}) - 1")},
      {"day_of_week", from_template("((pmod({0}, 7L) + 4L) % 7L)")},
  };
}

KernelRenderers conversion_kernels() {
  const auto int_of_string = [](SqlText text) {
    return case_when(regex_match_sql(text, "[+-]?[0-9]+"), fmt::format("try_cast({} AS BIGINT)", text));
  };
  const auto uint_of_string = [](SqlText text) {
    const std::string number = fmt::format("try_cast({} AS {})", text, rule_value_type(TypeKind::Uint));
    return case_when(regex_match_sql(text, R"(\+?[0-9]+)"), as_uint(number));
  };
  return {
      {"int_of_uint", from_template("try_cast({0} AS BIGINT)")},
      {"int_of_double",
       from_template_with_reuse(case_when("abs({0}) < " + double_literal(0x1p63), "try_cast({0} AS BIGINT)"))},
      {"int_of_string", unary(int_of_string)},
      {"uint_of_int", from_template_with_reuse(case_when("{0} >= 0L", cast("{0}", rule_value_type(TypeKind::Uint))))},
      {"uint_of_double", unary(uint_of_double)},
      {"uint_of_string", unary(uint_of_string)},
      {"double_of_int", from_template("CAST({0} AS DOUBLE)")},
      {"double_of_uint", from_template("CAST({0} AS DOUBLE)")},
      {"int_of_decimal", int_of_decimal},
      {"double_of_decimal", from_template("CAST({0} AS DOUBLE)")},
      {"decimal_of_int", from_template(cast("{0}", rule_value_type(TypeKind::Decimal)))},
      {"decimal_of_uint", from_template(cast("{0}", rule_value_type(TypeKind::Decimal)))},
      {"double_of_string", unary(double_of_string)},
      {"string_of_int", from_template("CAST({0} AS STRING)")},
      {"string_of_uint", from_template("CAST({0} AS STRING)")},
      {"text_of_decimal", text_of_decimal},
      {"text_of_real", unsupported("it samples by a float, which Java spells with other digits")},
      {"text_of_date", unary(text_of_date)},
      {"text_of_instant", unary(text_of_instant)},
  };
}

KernelRenderers string_kernels() {
  const auto matching = [](std::string_view pattern) {
    return [=](const ExprNode&, const StringList& args) { return regex_match_sql(args[0], pattern); };
  };
  const KernelRenderer pseudonym = unsupported(
      "`pseudonym` needs the workspace's key, which is never sent to a cluster; a view reads only the pseudonyms that "
      "a write or `stipule compact` has stored");
  return {
      {"concat", from_template("concat({0}, {1})")},
      {"length", from_template("CAST(length({0}) AS BIGINT)")},
      {"byte_length", from_template("CAST(length({0}) AS BIGINT)")},
      {"starts_with", from_template("startswith({0}, {1})")},
      {"ends_with", from_template("endswith({0}, {1})")},
      {"contains", from_template("contains({0}, {1})")},
      {"lower_ascii", from_template(fmt::format("translate({{0}}, '{}', '{}')", base::upper(kLower), kLower))},
      {"upper_ascii", from_template(fmt::format("translate({{0}}, '{}', '{}')", kLower, base::upper(kLower)))},
      {"trim", from_template("btrim({0}, " + text_literal(kSpaces) + ")")},
      {"sha256_string", from_template("sha2(CAST({0} AS BINARY), 256)")},
      {"sha256_bytes", from_template("sha2({0}, 256)")},
      {"pseudonym_string", pseudonym},
      {"pseudonym_bytes", pseudonym},
      {"redact", from_template(case_when("{0} IS NOT NULL", "'***'"))},
      {"partial", from_template_with_reuse(
                      "CASE WHEN {1} > 0L AND length({0}) > {1} THEN concat('***', right({0}, try_cast({1} AS "
                      "INT))) WHEN {0} IS NOT NULL AND {1} IS NOT NULL THEN '***' END")},
      {"is_msisdn", matching("254[17][0-9]{8}")},
      {"is_email", matching(kEmailPattern)},
      {"spells_uuid", unsupported("Spark has no type for UUID")},
      {"bucket_of_bytes", unary(bucket_of)},
      {"bucket_of_string", unary([](SqlText text) { return bucket_of(cast(text, "BINARY")); })},
  };
}

}  // namespace

std::string kernel_sql(const ExprNode& node, const StringList& args) {
  static const KernelRenderers renderers = [] {
    KernelRenderers all = arithmetic_kernels();
    all.merge(conversion_kernels());
    all.merge(string_kernels());
    return all;
  }();
  const auto renderer = renderers.find(node.name);
  if (renderer == renderers.end()) throw UnsupportedOnSpark(fmt::format("it has no form of `{}`", node.name));
  return renderer->second(node, args);
}

std::string less_double(const std::string& left, const std::string& right, bool or_equal) {
  return fmt::format("({} - {} {} 0D)", left, right, or_equal ? "<=" : "<");
}

}  // namespace stipule::spark
