// The items of FROM.
#include "base/strings.hpp"
#include "cel/sql_types.hpp"
#include "postgres/translate/casts.hpp"
#include "postgres/translate/comparisons.hpp"
#include "postgres/translate/functions.hpp"
#include "postgres/translate/translator.hpp"

namespace stipule::postgres {
namespace {

// From the type that the gate gives a column, to the one that its PostgreSQL type is held in.
std::string held_sql(const std::string& sql, const cel::ColumnType& held, const Term& wanted) {
  if (wanted.is(TypeId::Jsonb)) return fmt::format("pg_jsonb(pg_to_json({}, 0, 'UTC'))", sql);
  if (held.kind == cel::ColumnKind::List) {
    const std::string element = held_sql("_e", held.element(), wanted.element(""));
    return element == "_e" ? sql : fmt::format("list_transform({}, lambda _e: {})", sql, element);
  }
  if (held.kind == cel::ColumnKind::Timestamp && held.scale == 9) {
    const std::string micros = fmt::format("CAST({} AS TIMESTAMP)", sql);
    return held.is_zoneless ? micros : fmt::format("pg_instant({}, 'UTC')", micros);
  }
  const std::string type = wanted.duckdb_type();
  return cel::exposed_sql_type(held) == type ? sql : fmt::format("CAST({} AS {})", sql, type);
}

Term table_column(const std::string& alias, const Relation& table, std::size_t position) {
  const Attribute& column = table.columns[position];
  Term value{.type = column.type,
             .is_noised = column.is_noised,
             .name = column.name,
             .table = table.oid,
             .number = static_cast<std::int16_t>(position + 1)};
  if (column.type.id == TypeId::Numeric)
    value.digits = {column.type.precision() - column.type.scale(), column.type.scale()};
  value.sql = held_sql(fmt::format("{}.{}", alias, cel::quote_name(column.name)), column.held, value);
  return value;
}

void require_distinct_names(const Ranges& earlier, const Ranges& added) {
  for (const Range& range : added) {
    const auto clashes = [&](const Range& other) {
      return other.name == range.name && (other.schema == range.schema || other.schema.empty() || range.schema.empty());
    };
    if (!range.name.empty() && std::ranges::any_of(earlier, clashes))
      fail_sql(sqlstate::kDuplicateAlias, "table name \"{}\" specified more than once", base::excerpt(range.name));
  }
}

void move_ranges(Ranges& from, std::size_t start, Ranges& to) {
  to.insert(to.end(), std::make_move_iterator(from.begin() + static_cast<std::ptrdiff_t>(start)),
            std::make_move_iterator(from.end()));
  from.resize(start);
}

}  // namespace

Translator::FromItem Translator::from_item(const Source& source, const Scope* outer, Ranges& preceding) {
  return at(source.offset, [&] {
    constexpr int kMostTables = 10'000;
    if (aliases_ > kMostTables)
      fail_sql(sqlstate::kStatementTooComplex, "the query has more than {} tables and subqueries", kMostTables);
    Scope scope{outer};
    const bool is_lateral = source.is_lateral && source.kind != SourceKind::Join;
    if (is_lateral) scope.ranges.swap(preceding);
    FromItem item = source.kind == SourceKind::Table      ? table_item(source, scope)
                    : source.kind == SourceKind::Join     ? join(source, outer, preceding)
                    : source.kind == SourceKind::Function ? query_item(function_rows(source, scope), source)
                                                          : query_item(subquery(*source.query, &scope), source);
    if (is_lateral) scope.ranges.swap(preceding);
    constexpr std::size_t kMostColumnsRead = 500'000;
    columns_read_ += item.ranges.back().columns.size();
    if (columns_read_ > kMostColumnsRead)
      fail_sql(sqlstate::kStatementTooComplex, "the query's tables have more than {} columns in all", kMostColumnsRead);
    if (!source.alias.name.empty()) {
      const bool is_nullable = std::ranges::any_of(item.ranges, &Range::is_nullable);
      item.ranges = {{.name = source.alias.name, .columns = visible_columns(item.ranges), .is_nullable = is_nullable}};
      rename_columns(item.ranges[0].columns, source.alias);
    }
    if (source.kind == SourceKind::Function) item.ranges[0].is_scalar = item.ranges[0].columns.size() == 1;
    require_distinct_names(preceding, item.ranges);
    return item;
  });
}

Translator::FromItem Translator::table_item(const Source& source, const Scope& scope) {
  const std::string alias = new_alias();
  const std::string& name = source.path.back();
  if (const CommonTableBinding* common = source.path.size() == 1 ? scope.find_common_table(name) : nullptr)
    return {fmt::format("{} {}", common->sql_name, alias), {{name, "", columns_through(alias, common->columns)}}};
  const Relation& table = context_.catalog.at(source.path);
  context_.reads_suppressed = context_.reads_suppressed || table.is_suppressed;
  context_.reads_private = context_.reads_private || table.is_private;
  Range range{name, source.path.size() > 1 ? source.path[source.path.size() - 2] : table.schema};
  for (std::size_t i = 0; i < table.columns.size(); ++i) range.columns.push_back(table_column(alias, table, i));
  return {fmt::format("{} {}", cel::quote_name(table.gate_name), alias), {std::move(range)}};
}

// DuckDB finds for itself which subqueries are lateral. No alias is used twice, so it cannot take one for another.
Translator::FromItem Translator::query_item(const Select& inner, const Source& source) {
  const std::string alias = new_alias();
  return {fmt::format("({}) {}", inner.sql(), alias),
          {{source.expression ? source.expression->text : "", "", columns_through(alias, inner.columns)}}};
}

Select Translator::function_rows(const Source& source, const Scope& scope) {
  const Node& node = source.expression.value();
  if (node.kind != NodeKind::Call) fail_sql(sqlstate::kSyntaxError, "FROM takes a table, a subquery or a function");
  const Terms arguments = expressions(node.operands, scope);
  const std::optional<Term> list = call_set_function(context_, node.text, arguments);
  Select rows;
  Term value = list ? unnested(*list) : with_known_type(context_, expression(node, scope));
  const auto is_constant = [](const Term& each) {
    return each.integer_constant().value_or(0) != 0 || each.constant == "0";
  };
  const bool is_integer_series =
      node.text == "generate_series" && value.is_integer() && std::ranges::all_of(arguments, is_constant);
  if (is_integer_series && !source.has_ordinality && (arguments.size() < 3 || arguments[2].constant != "0")) {
    // As a table function, a series is never held whole.
    value.sql = fmt::format("CAST(_s.n AS {})", value.duckdb_type());
    rows.clauses = fmt::format(" FROM generate_series({}) _s(n)", fmt::join(base::pluck(arguments, &Term::sql), ", "));
  }
  value.name = node.text.find("_array_elements") != std::string::npos ? "value"
               : source.alias.name.empty()                            ? node.text
                                                                      : source.alias.name;
  rows.columns = value.is(TypeId::Record) ? value.parts : Terms{value};
  if (source.has_ordinality) {
    if (value.is(TypeId::Record)) fail_unsupported("WITH ORDINALITY needs a function that has one column");
    rows.columns.push_back(
        term_of(TypeId::Int8, "{}", list ? fmt::format("generate_subscripts({}, 1)", list->sql) : "CAST(1 AS BIGINT)"));
    rows.columns.back().name = "ordinality";
  }
  return rows;
}

std::string Translator::merge_columns(const Source& source, const Ranges& left, const Ranges& right, Terms& merged) {
  std::vector<std::string> names = source.using_columns;
  for (const Term& column : source.is_natural ? visible_columns(left) : Terms()) {
    if (find_column(right, column.name) != nullptr) names.push_back(column.name);
  }
  Terms tests = {constant_term(TypeId::Bool, "true")};
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) > 1)
      fail_sql("42701", "column name \"{}\" appears more than once in USING clause", base::excerpt(name));
    const Term* in_left = find_column(left, name);
    const Term* in_right = find_column(right, name);
    if (in_left == nullptr || in_right == nullptr)
      fail_sql(sqlstate::kUndefinedColumn, "column \"{}\" specified in USING clause does not exist in both tables",
               base::excerpt(name));
    Terms pair = {*in_left, *in_right};
    tests.push_back(compare(context_, "=", pair[0], pair[1]));
    unify(context_, pair, "JOIN/USING");
    merged.push_back(source.join_type == "FULL" ? call_function(context_, "coalesce", pair)
                                                : pair[source.join_type == "RIGHT" ? 1 : 0]);
    merged.back().name = name;
  }
  for (const Ranges* side : {&left, &right}) {
    for (Term& column : visible_columns(*side)) {
      if (!base::contains(names, column.name)) merged.push_back(std::move(column));
    }
  }
  return joined_sql(tests, " AND ");
}

Translator::FromItem Translator::join(const Source& source, const Scope* outer, Ranges& preceding) {
  FromItem left = from_item(source.sides[0], outer, preceding);
  const std::size_t earlier = preceding.size();
  move_ranges(left.ranges, 0, preceding);
  FromItem right = from_item(source.sides[1], outer, preceding);
  move_ranges(preceding, earlier, left.ranges);
  const std::string& type = source.join_type;
  for (Range& range : left.ranges) range.is_nullable = range.is_nullable || type == "RIGHT" || type == "FULL";
  for (Range& range : right.ranges) range.is_nullable = range.is_nullable || type == "LEFT" || type == "FULL";
  const bool merges = !source.expression && type != "CROSS";
  Range merged;
  std::string test = merges ? " ON " + merge_columns(source, left.ranges, right.ranges, merged.columns) : "";
  Scope scope{outer, std::move(left.ranges)};
  move_ranges(right.ranges, 0, scope.ranges);
  if (source.expression) test = " ON " + condition(*source.expression, scope, "JOIN/ON");
  if (merges) {
    for (Range& range : scope.ranges) range.needs_qualifier = true;
    scope.ranges.push_back(std::move(merged));
  }
  return {fmt::format("({} {} JOIN {}{})", left.sql, type, right.sql, test), std::move(scope.ranges)};
}

}  // namespace stipule::postgres
