// The functions of text and bytes, and pattern matching.

#include "base/plugins/regex.hpp"
#include "base/strings.hpp"
#include "postgres/sql/parser.hpp"
#include "postgres/translate/casts.hpp"
#include "postgres/translate/functions.hpp"

namespace stipule::postgres {
namespace {

// A pattern sees the spaces that pad a `character`, which a cast to text would drop.
std::string matched_text(Context& context, const Term& value) {
  if (!value.is_text() && !value.is_unknown()) fail_no_operator("~~", {value, {.type = {TypeId::Text}}});
  return output_text(context, value).sql;
}

Term like(Context& context, const Terms& arguments, bool ignores_case, bool is_negated) {
  const auto folded = [&](const std::string& sql) { return ignores_case ? fmt::format("lower({})", sql) : sql; };
  const Term escape = arguments.size() > 2 ? arguments[2] : constant_term(TypeId::Text, "\\");
  if (base::character_count(escape.constant.value_or("")) > 1) fail_sql("22025", "invalid escape string");
  // The case of the pattern is folded, so a letter that escapes could not be told from one that does not.
  const auto is_symbol = [](char c) { return !base::is_letter(c) && static_cast<unsigned char>(c) < 0x80; };
  if (ignores_case && !std::ranges::all_of(constant_of(escape, "the escape of ILIKE").value_or(""), is_symbol))
    fail_unsupported("the escape of ILIKE cannot be a letter");
  const std::string value = folded(matched_text(context, arguments[0]));
  const Term& pattern = arguments[1];
  // DuckDB makes a plain LIKE a test of a prefix or a substring, and the gate lets that skip files.
  const bool is_plain =
      pattern.constant && escape.constant && pattern.constant->find(*escape.constant) == std::string::npos;
  const std::string test = is_plain
                               ? fmt::format("{} LIKE {}", value, folded(pattern.sql))
                               : fmt::format("like_escape({}, {}, {})", value, folded(pattern.sql), folded(escape.sql));
  if (is_plain && is_negated) return term_of(TypeId::Bool, "({} NOT LIKE {})", value, folded(pattern.sql));
  return term_of(TypeId::Bool, "({}{})", is_negated ? "NOT " : "", test);
}

template <bool IgnoresCase, bool IsNegated>
Term like_operator(Context& context, const Terms& arguments) {
  return like(context, arguments, IgnoresCase, IsNegated);
}

template <bool IgnoresCase, bool IsNegated>
Term regexp_operator(Context& context, const Terms& arguments) {
  return term_of(TypeId::Bool, "({}pg_regexp_like({}, {}, '{}'))", IsNegated ? "NOT " : "",
                 matched_text(context, arguments[0]), arguments[1].sql, IgnoresCase ? "i" : "");
}

Terms output_texts(Context& context, Terms values) {
  for (Term& value : values) value = output_text(context, value);
  return values;
}

Term concatenate(Context& context, const Terms& arguments) {
  const Term& left = arguments[0];
  const Term& right = arguments[1];
  if (left.type.is_array || right.type.is_array) return call_function(context, "array_cat", arguments);
  const auto is_text = [](const Term& each) { return each.is_text() || each.is_unknown(); };
  const bool is_jsonb =
      std::ranges::none_of(arguments, &Term::is_text) && (left.is(TypeId::Jsonb) || right.is(TypeId::Jsonb));
  if (is_jsonb) return call_function(context, "jsonb_concat", arguments);
  if (std::ranges::none_of(arguments, is_text)) fail_no_operator("||", arguments);
  return term_of(TypeId::Text, "CAST({} || {} AS VARCHAR)", cast(context, left, TypeId::Text).sql,
                 cast(context, right, TypeId::Text).sql);
}

Term concatenation_operator(Context& context, const Terms& arguments) {
  const auto is_bytes = [](const Term& each) { return each.is(TypeId::Bytea); };
  const auto may_be_bytes = [&](const Term& each) { return is_bytes(each) || each.is_unknown(); };
  if (std::ranges::none_of(arguments, is_bytes) || !std::ranges::all_of(arguments, may_be_bytes))
    return concatenate(context, arguments);
  return term_of(TypeId::Bytea, "CAST({} || {} AS BLOB)", cast(context, arguments[0], TypeId::Bytea).sql,
                 cast(context, arguments[1], TypeId::Bytea).sql);
}

std::string formatted_sql(const std::string& value, char kind) {
  if (kind == 's') return fmt::format("coalesce({}, '')", value);
  if (kind == 'L') return fmt::format("coalesce(pg_quote_literal({}), 'NULL')", value);
  return fmt::format("coalesce(pg_quote_ident({}), CAST(pg_fail('22004', 'a name cannot be null') AS VARCHAR))", value);
}

Term format_text(Context& context, const Terms& arguments) {
  static const auto kSpecifier = compile_regex(R"(%(?:([1-9]\d{0,5})\$)?(-?)([1-9]\d{0,5})?([sIL]))");
  const auto pattern = constant_of(arguments[0], "the first argument of format");
  const Terms values = output_texts(context, arguments);
  if (!pattern) return null_term({TypeId::Text});
  std::vector<std::string> pieces;
  std::string plain;
  std::size_t next = 1;
  std::size_t size = 0;
  for (std::string_view rest = *pattern; !rest.empty();) {
    if (rest[0] != '%' || rest.substr(0, 2) == "%%") {
      plain += rest[0];
      rest.remove_prefix(rest[0] == '%' ? 2 : 1);
      continue;
    }
    std::array<std::string_view, 5> parts;
    if (!kSpecifier->match(rest, 0, rest.size(), RegexProgram::Anchor::Start, parts))
      fail_unsupported("format supports only %%, and %s, %I and %L with a position and a width in digits");
    const auto [specifier, position, flag, width, kind] = parts;
    rest.remove_prefix(specifier.size());
    if (!position.empty()) next = std::stoul(std::string(position));
    if (next >= values.size()) fail_sql(sqlstate::kInvalidParameterValue, "too few arguments for format()");
    const std::string text = formatted_sql(values[next++].sql, kind[0]);
    require_translatable(size += text.size());
    pieces.push_back(string_sql(std::exchange(plain, {})));
    pieces.push_back(width.empty() ? text
                                   : fmt::format("{0}pad({1}, CAST(greatest({2}, length({1})) AS INTEGER), ' ')",
                                                 flag.empty() ? 'l' : 'r', text, width));
  }
  pieces.push_back(string_sql(plain));
  return term_of(TypeId::Text, "concat({})", fmt::join(pieces, ", "));
}

Term encode_bytes(Context& /*context*/, const Terms& arguments) {
  const std::string encoding = base::lower(constant_of(arguments[1], "an encoding").value_or("hex"));
  if (arguments[1].is_null) return null_term({TypeId::Text});
  if (encoding == "hex") return term_of(TypeId::Text, "lower(hex({}))", arguments[0].sql);
  if (encoding != "base64") fail_unsupported("encode supports only hex and base64");
  return term_of(TypeId::Text, "regexp_replace(to_base64({}), '(.{{76}})', '\\1' || chr(10), 'g')", arguments[0].sql);
}

Term decode_text(Context& context, const Terms& arguments) {
  const std::string encoding = base::lower(constant_of(arguments[1], "an encoding").value_or("hex"));
  if (arguments[1].is_null) return null_term({TypeId::Bytea});
  if (encoding == "hex") return cast(context, term_of(TypeId::Text, "('\\x' || {})", arguments[0].sql), TypeId::Bytea);
  if (encoding != "base64") fail_unsupported("decode supports only hex and base64");
  return term_of(TypeId::Bytea, "from_base64(regexp_replace({}, '\\s', '', 'g'))", arguments[0].sql);
}

Term converted(const Terms& arguments, TypeId type, std::string_view function) {
  if (!base::is_any_of(base::upper(constant_of(arguments[1], "an encoding").value_or("UTF8")), "UTF8", "UTF-8"))
    fail_unsupported("the only encoding is UTF8");
  return arguments[1].is_null ? null_term({type}) : term_of(type, "{}({})", function, arguments[0].sql);
}

Term substring_of_length(Context& /*context*/, const Terms& arguments) {
  // DuckDB's own is faster, and the same where the start and the length are positive.
  const bool is_plain =
      arguments[1].integer_constant().value_or(0) > 0 && arguments[2].integer_constant().value_or(0) > 0;
  return term_of(TypeId::Text, "{}({})", is_plain ? "substring" : "pg_substring", joined_sql(arguments));
}

}  // namespace

Overloads text_functions() {
  return {
      {"||", "any any", concatenation_operator},
      {"concat", "any ...",
       [](Context& context, const Terms& x) {
         return term_of(TypeId::Text, "concat({})", joined_sql(output_texts(context, x)));
       }},
      {"concat_ws", "text any ...",
       [](Context& context, const Terms& x) {
         return term_of(TypeId::Text, "concat_ws({})", joined_sql(output_texts(context, x)));
       }},
      {"format", "text ...", format_text},
      {"length char_length character_length", "text", "int4", "length({0})"},
      {"length octet_length", "bytea", "int4", "octet_length({0})"},
      {"octet_length", "text", "int4", "strlen({0})"},
      {"octet_length", "bpchar",
       [](Context& context, const Terms& x) {
         return term_of(TypeId::Int4, "CAST(strlen({}) AS INTEGER)", output_text(context, x[0]).sql);
       }},
      {"bit_length", "text", "int4", "8 * strlen({0})"},
      {"lower", "text", "text", "lower({0})"},
      {"upper", "text", "text", "pg_upper({0})"},
      {"initcap", "text", "text", "pg_initcap({0})"},
      {"btrim", "text", "text", "trim({0}, ' ')"},
      {"ltrim", "text", "text", "ltrim({0}, ' ')"},
      {"rtrim", "text", "text", "rtrim({0}, ' ')"},
      {"btrim", "text text", "text", "trim({0}, {1})"},
      {"ltrim", "text text", "text", "ltrim({0}, {1})"},
      {"rtrim", "text text", "text", "rtrim({0}, {1})"},
      {"left", "text int4", "text", "left({0}, {1})"},
      {"right", "text int4", "text", "right({0}, {1})"},
      {"lpad", "text int4", "text", "lpad({0}, {1}, ' ')"},
      {"rpad", "text int4", "text", "rpad({0}, {1}, ' ')"},
      {"lpad", "text int4 text", "text",
       "CASE WHEN {2} = '' THEN pg_substring({0}, 1, {1} * CAST({1} > 0 AS INTEGER)) ELSE lpad({0}, {1}, {2}) END"},
      {"rpad", "text int4 text", "text",
       "CASE WHEN {2} = '' THEN pg_substring({0}, 1, {1} * CAST({1} > 0 AS INTEGER)) ELSE rpad({0}, {1}, {2}) END"},
      {"substring substr", "text int4", "text", "pg_substring({0}, {1})"},
      {"substring substr", "text int4 int4", substring_of_length},
      {"substring", "text text", "text", "pg_regexp_substring({0}, {1})"},
      {"overlay", "text text int4", "text",
       "pg_substring({0}, 1, {2} - 1) || {1} || pg_substring({0}, {2} + CAST(length({1}) AS INTEGER))"},
      {"overlay", "text text int4 int4", "text",
       "pg_substring({0}, 1, {2} - 1) || {1} || pg_substring({0}, {2} + {3})"},
      {"position strpos", "text text", "int4", "strpos({0}, {1})"},
      {"starts_with ^@", "text text", "bool", "starts_with({0}, {1})"},
      {"replace", "text text text", "text", "replace({0}, {1}, {2})"},
      {"translate", "text text text", "text", "translate({0}, {1}, {2})"},
      {"repeat", "text int4", "text", "repeat({0}, {1})"},
      // DuckDB's own keeps a letter and its accents together.
      {"reverse", "text", "text", "array_to_string(list_reverse(string_split({0}, '')), '')"},
      {"split_part", "text text int4", "text",
       "!CASE WHEN {2} = 0 THEN CAST(pg_fail('22023', 'field position must not be zero') AS VARCHAR) ELSE "
       "coalesce(list_extract(CASE WHEN {1} = '' THEN [{0}] ELSE string_split({0}, {1}) END, {2}), '') END"},
      {"string_to_array setof:string_to_table", "text text text",
       [](Context& context, const Terms& x) {
         const Term parts = call_function(context, "string_to_array", {x[0], x[1]});
         return call_function(context, "array_replace", {parts, x[2], null_term({})});
       }},
      {"parse_ident", "text",
       [](Context& context, const Terms& x) {
         const auto name = constant_of(x[0], "the name to parse");
         if (!name) return null_term({TypeId::Text, true});
         Terms parts;
         for (const std::string& part : parse_qualified_name(*name)) parts.push_back(constant_term(TypeId::Text, part));
         return array_of(context, parts, {TypeId::Text, true});
       }},
      {"string_to_array setof:string_to_table", "text text", "_text",
       "CASE WHEN {0} IS NULL THEN NULL WHEN {0} = '' THEN [] WHEN {1} = '' THEN [{0}] ELSE string_split({0}, "
       "coalesce({1}, '')) END"},
      {"ascii", "text", "int4", "ascii({0})"},
      {"chr", "int4", "text",
       "chr(CASE WHEN {0} = 0 THEN pg_fail('54000', 'null character not permitted') ELSE {0} END)"},
      {"md5", "text", "text", "md5({0})"},
      {"md5", "bytea", "text", "md5({0})"},
      {"sha256", "bytea", "bytea", "unhex(sha256({0}))"},
      {"to_hex", "int4", "text", "lower(to_hex(CAST({0} AS BIGINT) & 4294967295))"},
      {"to_hex", "int8", "text", "lower(to_hex({0}))"},
      {"encode", "bytea text", encode_bytes},
      {"decode", "text text", decode_text},
      {"convert_to", "text name", [](Context&, const Terms& x) { return converted(x, TypeId::Bytea, "encode"); }},
      {"convert_from", "bytea name", [](Context&, const Terms& x) { return converted(x, TypeId::Text, "decode"); }},
      {"quote_ident", "text", "text", "pg_quote_ident({0})"},
      {"quote_literal", "any",
       [](Context& context, const Terms& x) {
         return term_of(TypeId::Text, "pg_quote_literal({})", cast(context, x[0], TypeId::Text).sql);
       }},
      {"quote_nullable", "any",
       [](Context& context, const Terms& x) {
         return term_of(TypeId::Text, "coalesce(pg_quote_literal({}), 'NULL')", cast(context, x[0], TypeId::Text).sql);
       }},
      {"~~", "any text", like_operator<false, false>},
      {"~~", "any text text", like_operator<false, false>},
      {"~~*", "any text", like_operator<true, false>},
      {"~~*", "any text text", like_operator<true, false>},
      {"!~~", "any text", like_operator<false, true>},
      {"!~~*", "any text", like_operator<true, true>},
      {"~", "any text", regexp_operator<false, false>},
      {"~*", "any text", regexp_operator<true, false>},
      {"!~", "any text", regexp_operator<false, true>},
      {"!~*", "any text", regexp_operator<true, true>},
      {"similar-to", "text text text", "bool", "pg_regexp_like({0}, pg_similar_pattern({1}, {2}), '')"},
      {"regexp_like", "text text", "bool", "pg_regexp_like({0}, {1}, '')"},
      {"regexp_like", "text text text", "bool", "pg_regexp_like({0}, {1}, {2})"},
      {"regexp_replace", "text text text", "text", "pg_regexp_replace({0}, {1}, {2}, '')"},
      {"regexp_replace", "text text text text", "text", "pg_regexp_replace({0}, {1}, {2}, {3})"},
      {"regexp_match", "text text", "_text", "pg_regexp_match({0}, {1}, '')"},
      {"regexp_match", "text text text", "_text", "pg_regexp_match({0}, {1}, {2})"},
      {"regexp_substr", "text text", "text", "pg_regexp_substring({0}, '(' || {1} || ')')"},
      {"regexp_split_to_array setof:regexp_split_to_table", "text text", "_text", "pg_regexp_split({0}, {1}, '')"},
      {"regexp_split_to_array setof:regexp_split_to_table", "text text text", "_text",
       "pg_regexp_split({0}, {1}, {2})"},
  };
}

}  // namespace stipule::postgres
