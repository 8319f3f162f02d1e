#include "twins.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/json.hpp"
#include "support/delta_log.hpp"

namespace stipule::test {
namespace {

// Of each eight rows the first three are hidden, so that an error on a hidden row comes before any other. Both twins'
// sizes round to the same estimate, and the shown rows outnumber a dictionary's entries twice over, which is when
// DuckDB prefers to compute on the dictionary.
constexpr int kRowsInRound = 120;
constexpr std::string_view kIsHidden = "id % 8 < 3";

std::string name_of(Twin twin) { return twin == Twin::Tame ? "tame" : "hostile"; }

std::string one_of(const TwinColumn& column, const Lines& values, std::string_view turn) {
  std::string choice = fmt::format("CASE ({}) % {}", turn, values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    choice += fmt::format(" WHEN {} THEN CAST({} AS {})", i, values[i], column.stored_sql_type);
  }
  return choice + " END";
}

std::string stored_rows(Twin twin, const Hiding& hiding, int rounds) {
  const bool hostile = twin == Twin::Hostile;
  Lines columns;
  for (const TwinColumn& column : twin_columns()) {
    columns.push_back(fmt::format("CASE WHEN {} THEN {} ELSE {} END AS {}", kIsHidden,
                                  one_of(column, hostile ? column.hostile : column.tame, "id - 5 * (id // 8)"),
                                  one_of(column, column.tame, "id"), column.name));
  }
  return fmt::format(
      "SELECT id, {0}, '{1}' || (10 + id % 4) AS card, '{1}' AS secret, keys.*, "
      "{{'card': card, 'city': '1', 'pin': secret}} AS home, [home, NULL] AS homes FROM "
      "(SELECT id, CASE WHEN {2} THEN {3} ELSE ('a', 'east', 0) END::STRUCT(tenant TEXT, region TEXT, grade BIGINT) AS "
      "keys "
      "FROM range({4}) r(id)) WHERE {5} OR NOT {2}",
      fmt::join(columns, ", "), hostile ? "SECRET" : "9900", kIsHidden, hiding.hidden_keys, kRowsInRound * rounds,
      hostile || hiding.tame_has_hidden_rows);
}

std::vector<Column> row_schema() {
  std::vector<Column> schema = {{"id", "int64"}};
  for (const TwinColumn& column : twin_columns()) schema.push_back({column.name, column.type});
  schema.insert(schema.end(),
                {{"card", "utf8"}, {"secret", "utf8"}, {"tenant", "utf8"}, {"region", "utf8"}, {"grade", "int64"}});
  const std::string home = "struct<card: utf8, city: utf8, pin: utf8>";
  schema.insert(schema.end(), {{"home", home}, {"homes", "list<" + home + ">"}});
  return schema;
}

Document contract_for(const Hiding& hiding) {
  std::string exposed;
  std::string rules = hiding.rules;
  for (const TwinColumn& column : twin_columns()) {
    exposed += fmt::format("{{name: {}, type: '{}'}}, ", column.name, column.type);
    if (!hiding.masks_every_column) continue;
    rules += fmt::format(
        R"(, {{id: mask_{0}, op: transform, column: {0}, expr: "row.tenant == ctx.tenant ? row.{0} : null"}})",
        column.name);
  }
  std::string binding = hiding.deletes_hidden_rows ? "delta: data/" : "parquet: data/";
  if (hiding.partitioned) binding += ", partitioned_by: [tenant]";
  return {fmt::format(R"yaml(
contract: t
version: 1
owner: keeper
publish: [public]
binding: {{{}}}
expose: [{{name: id, type: int64}}, {}{{name: card, type: utf8}},
         {{name: home, type: 'struct<card: utf8, city: utf8>'}}, {{name: homes, type: 'list<struct<card: utf8, city: utf8>>'}}]
lookups: {{{}}}
rules: [{{id: last_two, op: transform, column: card, expr: "partial(row.card, 2)"}},
        {{id: of_a_field, op: transform, column: home.card, expr: "partial(value, 2)"}},
        {{id: of_each_element, op: transform, column: "homes[].card", expr: "partial(value, 2)"}}, {}]
)yaml",
                      binding, exposed, hiding.lookups, rules)};
}

// Tenant `a` has the same grants in both twins. Only the hostile one has those of others, and some that are withdrawn.
void load_grants(Engine& engine, const PlainDb& plain, const Path& file, Twin twin) {
  plain.write_parquet(
      fmt::format(
          "SELECT 'a' AS holder, 'a' AS tenant, -i AS grade, true AS is_current FROM range(1000) r(i) "
          "UNION ALL FROM (VALUES ('b', 'b', 1, true), ('a', 'b', 1, false), (NULL, 'SECRET', 1, true)) WHERE {}",
          twin == Twin::Hostile),
      file);
  engine.register_contract(engine.compile({R"yaml(
contract: grants
version: 1
owner: keeper
publish: [public]
binding: {parquet: grants/}
expose: [{name: grade, type: int64}]
rules: [{id: own, op: admit, expr: "row.holder == ctx.tenant"}, {id: current, op: assert, expr: row.is_current, on_fail: drop}]
)yaml"},
                                          Input::from_file(file)));
  engine.write("grants", Input::from_file(file), {.on_violation = OnWriteViolation::Warn});
}

std::string view_by_hand(const Hiding& hiding, const Path& file) {
  Lines columns;
  for (const TwinColumn& column : twin_columns()) {
    std::string value = column.name;
    if (column.type == "json") value = fmt::format("CAST({} AS JSON)", value);
    if (column.type == "duration") value = fmt::format("to_microseconds({})", value);
    if (hiding.masks_every_column) value = fmt::format("CASE WHEN tenant = 'a' THEN {} END", value);
    if (column.type.starts_with("fixed_size_list")) value = fmt::format("CAST({} AS FLOAT[3])", value);
    columns.push_back(value + " AS " + column.name);
  }
  return fmt::format(
      "SELECT id, {}, '***' || right(card, 2) AS card, {{'card': '***' || right(card, 2), 'city': '1'}} AS home, "
      "[{{'card': '***' || right(card, 2), 'city': '1'}}, NULL] AS homes FROM '{}' WHERE {}",
      fmt::join(columns, ", "), file.string(), hiding.shown_where);
}

std::string as_text(const std::string& sql) {
  return fmt::format("SELECT CAST(answer AS VARCHAR) AS v FROM ({}) answer", sql);
}

}  // namespace

const std::vector<TwinColumn>& twin_columns() {
  static const Lines kBadText = {"'SECRET'",     "''",   "'{\"SECRET\": '", "'1e999'", "'-99999999999999999999'",
                                 "'%SECRET\\'",  "'(['", "'é💥'",           "'\\xZ'",  "'%ff{9}'",
                                 "'0000-13-45'", "NULL"};
  static const std::vector<TwinColumn> kColumns = {
      {"b", "bool", "BOOLEAN", {"true", "false", "true"}, {"false", "NULL"}},
      {"i", "int32", "INTEGER", {"1", "2", "3"}, {"2147483647", "-2147483648", "0", "-1", "55296", "NULL"}},
      {"n", "int64", "BIGINT", {"2", "3", "1"}, {"9223372036854775807", "-9223372036854775808", "0", "-1", "NULL"}},
      {"u", "uint64", "UBIGINT", {"3", "1", "2"}, {"18446744073709551615", "0", "9223372036854775808", "NULL"}},
      {"f", "float32", "FLOAT", {"0.5", "0.25", "0.75"}, {"'3e38'", "'nan'", "'-inf'", "'inf'", "0", "-2", "NULL"}},
      {"x",
       "float64",
       "DOUBLE",
       {"0.25", "0.5", "0.75"},
       {"'1e308'", "'nan'", "'inf'", "'-inf'", "0", "-1e308", "-1", "NULL"}},
      {"m",
       "decimal(18,2)",
       "DECIMAL(18,2)",
       {"1.25", "2.50", "3.00"},
       {"9999999999999999.99", "-9999999999999999.99", "0", "NULL"}},
      {"s", "utf8", "VARCHAR", {"'1'", "'0'", "'1'"}, kBadText},
      {"j", "utf8", "VARCHAR", {R"('{"a": 1}')", R"('{"a": 2}')", R"('{"a": 3}')"}, kBadText},
      {"w", "utf8", "VARCHAR", {"'2024-01-05 10:00:00'", "'2023-06-30 00:00:01'", "'1999-12-31 23:59:59'"}, kBadText},
      {"y", "binary", "BLOB", {"'1'", "'01'", "'abc'"}, {R"('\xFF\xFE')", "''", R"('SECRET\x00\xC3')", "NULL"}},
      {"d",
       "date",
       "DATE",
       {"'2024-01-05'", "'2023-06-30'", "'1999-12-31'"},
       {"'5877641-06-25'", "'infinity'", "'-infinity'", "'5877641-06-25 (BC)'", "'9999-12-31'", "NULL"}},
      {"ts",
       "timestamp",
       "TIMESTAMPTZ",
       {"'2024-01-05 10:00:00'", "'2023-06-30 00:00:01.5'", "'1999-12-31 23:59:59'"},
       {"'294246-01-01'", "'infinity'", "'-infinity'", "'290000-01-01 (BC)'", "NULL"}},
      {"tn",
       "timestamp[ns]",
       "TIMESTAMP_NS",
       {"'2024-01-05 10:00:00'", "'2023-06-30 00:00:01.5'", "'1999-12-31'"},
       {"'2262-04-11'", "'infinity'", "'-infinity'", "'1677-09-23'", "NULL"}},
      {"p",
       "duration",
       "BIGINT",
       {"3600000000", "1000000", "90000000"},
       {"9223372036854775807", "-9223372036854775807", "0", "NULL"}},
      {"ln",
       "list<int64>",
       "BIGINT[]",
       {"[1, 2, 3]", "[3, 1, 2]", "[2, 3, 1]"},
       {"[9223372036854775807, 9223372036854775807, -9223372036854775808]", "[]", "[NULL]", "[0, 0, -1, NULL, 7]",
        "NULL"}},
      {"lx",
       "list<float64>",
       "DOUBLE[]",
       {"[0.5, 0.25, 1]", "[1, 0.5, 0.75]", "[0.25, 1, 0.5]"},
       {"['1e308', '1e308', '-1e308']", "['nan', 'inf', '-inf']", "[]", "[0, NULL, -1]", "[0]", "NULL"}},
      {"ls",
       "list<utf8>",
       "VARCHAR[]",
       {"['1', '0', '2']", "['0', '2', '1']", "['2', '1', '0']"},
       {"['SECRET', 'SECRET', '{']", "[]", "[NULL, '', '1e999', '(']", "NULL"}},
      {"e",
       "fixed_size_list<float32, 3>",
       "FLOAT[]",
       {"[1, 0.5, 0]", "[0, 1, 2]", "[0.5, 0.25, 1]"},
       {"['3e38', '3e38', 'nan']", "['1', NULL, 'inf']", "[0, 0, 0]", "NULL"}},
      {"mw",
       "decimal(38,9)",
       "DECIMAL(38,9)",
       {"1.25", "2.000000001", "3"},
       {"'99999999999999999999999999999.999999999'", "'-99999999999999999999999999999.999999999'", "0", "NULL"}},
      {"g",
       "uuid",
       "UUID",
       {"'01890000-0000-7000-8000-000000000001'", "'01890000-0000-7000-8000-000000000002'",
        "'01990000-0000-7000-8000-000000000003'"},
       {"'ffffffff-ffff-ffff-ffff-ffffffffffff'", "'00000000-0000-0000-0000-000000000000'", "NULL"}},
      {"tt", "time", "TIME", {"'10:00:00'", "'00:00:01.5'", "'23:59:59'"}, {"'24:00:00'", "'00:00:00'", "NULL"}},
      {"js",
       "json",
       "VARCHAR",
       {R"('{"a": 1}')", R"('{"a": 2}')", R"('{"a": 3}')"},
       {R"('{"a": "SECRET"}')", "'[1e308]'", "'null'", R"('"SECRET"')", "NULL"}},
      {"tl",
       "timestamp_ntz",
       "TIMESTAMP",
       {"'2024-01-05 10:00:00'", "'2023-06-30 00:00:01.5'", "'1999-12-31 23:59:59'"},
       {"'294246-01-01'", "'infinity'", "'-infinity'", "'290000-01-01 (BC)'", "NULL"}},
      {"st",
       "struct<a: int64, z: utf8>",
       "STRUCT(a BIGINT, z VARCHAR)",
       {"(1, '1')", "(2, '0')", "(3, '2')"},
       {"(9223372036854775807, 'SECRET')", "(0, NULL)", "(NULL, '(')", "NULL"}},
      {"mp",
       "map<utf8, int64>",
       "MAP(VARCHAR, BIGINT)",
       {"MAP {'1': 1}", "MAP {'1': 2, '0': 3}", "MAP {'2': 3}"},
       {"MAP {'SECRET': -9223372036854775808}", "MAP {'1': 9223372036854775807}", "MAP {}", "NULL"}},
      {"lt",
       "list<struct<a: int64, z: utf8>>",
       "STRUCT(a BIGINT, z VARCHAR)[]",
       {"[(1, '1'), (2, '0')]", "[(3, '2')]", "[(2, '1')]"},
       {"[(9223372036854775807, 'SECRET'), NULL]", "[]", "[(0, NULL)]", "NULL"}},
  };
  return kColumns;
}

const std::vector<Hiding>& hidings() {
  static const std::string kOwn = R"({id: own, op: admit, expr: "row.tenant == ctx.tenant"})";
  static const std::string kEither =
      R"({id: either, op: admit, expr: "row.tenant == ctx.tenant || row.region == 'open'"})";
  static const std::string kGraded = R"({id: graded, op: assert, expr: "row.grade >= 0", on_fail: drop})";
  static const std::vector<Hiding> kHidings = {
      {.name = "equality", .rules = kOwn, .shown_where = "tenant = 'a'", .hidden_keys = "('b', 'east', 0)"},
      {.name = "either_column",
       .rules = kEither,
       .shown_where = "tenant = 'a' OR region = 'open'",
       .hidden_keys = "('b', 'west', 0)",
       .tame_has_hidden_rows = true},
      {.name = "native_function",
       .rules = R"({id: even, op: admit, expr: "(row.grade + size(row.region)) % 2 == ctx.clearance"})",
       .shown_where = "(grade + length(region)) % 2 = 0",
       .hidden_keys = "('a', 'east', 1)"},
      {.name = "stored_calculation",
       .rules = R"cel({id: hashed, op: admit, expr: "hash_sha256(row.tenant) == hash_sha256(ctx.tenant)"})cel",
       .shown_where = "sha256(tenant) = sha256('a')",
       .hidden_keys = "('b', 'east', 0)",
       .tame_has_hidden_rows = true},
      {.name = "stored_flag", .rules = kGraded, .shown_where = "grade >= 0", .hidden_keys = "('a', 'east', -1)"},
      {.name = "partitions",
       .rules = kOwn + ", " + kGraded,
       .shown_where = "tenant = 'a' AND grade >= 0",
       .hidden_keys = "(if(id % 2 = 0, 'a', 'b'), 'east', id % 2 - 1)",
       .partitioned = true},
      {.name = "masks",
       .rules = kGraded,
       .shown_where = "grade >= 0",
       .hidden_keys = "('b', 'east', 0)",
       .tame_has_hidden_rows = true,
       .masks_every_column = true},
      {.name = "written_elsewhere",
       .rules = kEither + ", " + kGraded,
       .shown_where = "(tenant = 'a' OR region = 'open') AND grade >= 0",
       .hidden_keys = "(if(id % 2 = 0, 'a', NULL), 'east', id % 2 - 1)",
       .written_elsewhere = true},
      {.name = "small_lookup",
       .rules = R"({id: granted, op: admit, expr: "row.tenant in lookup.tenants"})",
       .lookups = R"(tenants: {from: grants, where: "row.holder == ctx.tenant", value: tenant})",
       .shown_where = "tenant = 'a'",
       .hidden_keys = "('b', 'east', 0)"},
      {.name = "large_visible_lookup",
       .rules = R"({id: granted, op: admit, expr: "row.grade in lookup.grades"})",
       .lookups = "grades: {from: grants, visible: true, value: grade}",
       .shown_where = "grade <= 0",
       .hidden_keys = "('a', 'east', 1)",
       .tame_has_hidden_rows = true},
      {.name = "deletion_vector",
       .rules = kOwn,
       .shown_where = fmt::format("NOT {}", kIsHidden),
       .hidden_keys = "('a', 'east', 0)",
       .written_elsewhere = true,
       .deletes_hidden_rows = true},
  };
  return kHidings;
}

Twins::Twins(const Hiding& hiding, int rounds, int threads)
    : engines_{Engine(root(Twin::Tame), {.threads = threads}), Engine(root(Twin::Hostile), {.threads = threads})} {
  load(Twin::Tame, hiding, rounds);
  load(Twin::Hostile, hiding, rounds);
  plain_.run("CREATE SCHEMA shown; CREATE TABLE shown.t AS FROM tame.t");
}

Path Twins::root(Twin twin) const { return scratch_ / name_of(twin); }

Path Twins::data_file(Twin twin) const {
  return root(twin) / "data" / files_under(root(twin) / "data", ".parquet").at(0);
}

void Twins::load(Twin twin, const Hiding& hiding, int rounds) {
  const Path file = root(twin) / (hiding.written_elsewhere ? "data/rows.parquet" : "rows.parquet");
  plain_.write_parquet(stored_rows(twin, hiding, rounds), file);
  plain_.run(fmt::format("CREATE SCHEMA {0}; CREATE VIEW {0}.t AS {1}", name_of(twin), view_by_hand(hiding, file)));
  if (twin == Twin::Hostile) {
    plain_.run("CREATE SCHEMA everything; CREATE TABLE everything.t AS " + view_by_hand({.shown_where = "true"}, file));
  }
  if (hiding.deletes_hidden_rows) {
    std::vector<std::uint16_t> deleted;
    for (int id = 0; twin == Twin::Hostile && id < kRowsInRound * rounds; ++id) {
      if (id % 8 < 3) deleted.push_back(static_cast<std::uint16_t>(id));
    }
    write_delta_log(file, row_schema(), deleted);
  }
  Engine& target = engine(twin);
  if (!hiding.lookups.empty()) load_grants(target, plain_, root(twin) / "grants.parquet", twin);
  target.register_contract(target.compile(contract_for(hiding), row_schema()));
  if (!hiding.written_elsewhere) target.write("t", Input::from_file(file), {.on_violation = OnWriteViolation::Warn});
}

Outcome Twins::gated(Twin twin, const std::string& sql, bool use_stored) {
  Outcome outcome = ask(engine(twin), as_text(sql), caller_of("a"), {.use_stored = use_stored});
  for (std::string& row : outcome.rows) row = json_text(row, "v");
  std::ranges::sort(outcome.rows);
  return outcome;
}

Outcome Twins::served(Twin twin, const std::string& sql) {
  Outcome outcome;
  try {
    const Gateway& gateway = gateways_.at(static_cast<std::size_t>(twin));
    for (const base::Json& row : base::Json::parse(gateway.json({as_text(sql)}, {.caller = caller_of("a")}).rows))
      outcome.rows.push_back(json_text(row.dump(), "v"));
  } catch (const Error& error) {
    outcome.error = replaced(to_json(error), "\n", "");
  }
  std::ranges::sort(outcome.rows);
  return outcome;
}

int Twins::cached_scans(Twin twin) const {
  constexpr std::string_view kSample = "\nstipule_cached_scans_total ";
  const std::string metrics = gateways_.at(static_cast<std::size_t>(twin)).metrics();
  return std::stoi(metrics.substr(metrics.find(kSample) + kSample.size()));
}

Outcome Twins::over_plain_view(Twin twin, const std::string& sql) { return ungated(name_of(twin), sql, true); }

Outcome Twins::over_plain_copy(const std::string& sql) { return ungated("shown", sql); }

Outcome Twins::over_hidden_rows_too(const std::string& sql) { return ungated("everything", sql); }

// With statistics, DuckDB may skip an expression that would fail. A contract gives it none.
Outcome Twins::ungated(const std::string& schema, const std::string& sql, bool with_statistics) {
  const std::string settings =
      fmt::format("USE {}; SET disabled_optimizers = '{}'", schema, with_statistics ? "" : "statistics_propagation");
  if (settings != settings_in_use_) plain_.run(settings);
  settings_in_use_ = settings;
  Outcome outcome = plain_.ask(as_text(sql));
  std::ranges::sort(outcome.rows);
  return outcome;
}

}  // namespace stipule::test
