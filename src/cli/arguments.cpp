#include "arguments.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include <CLI/CLI.hpp>

#include "name_lists.hpp"
#include "output.hpp"

namespace stipule::cli {
namespace {

constexpr double kLongestTimeout = 365.0 * 24 * 3600;

template <class Target, class Enum = Target>
void add_choice(CLI::App& command, const std::string& flag, Target& target, const std::map<std::string, Enum>& choices,
                const std::string& help) {
  const auto choose = [&target, choices](const std::string& word) { target = choices.at(word); };
  command.add_option_function<std::string>(flag, choose, help)->check(CLI::IsMember(choices))->type_name("");
}

// CLI11 would read `[a,b]` as two values, and an empty one as none.
CLI::Option* add_text(CLI::App& command, const std::string& flag, std::optional<std::string>& target,
                      const std::string& help) {
  return command.add_option_function<std::string>(flag, [&target](const std::string& text) { target = text; }, help);
}

template <class Value>
CLI::Option* add_repeated(CLI::App& command, const std::string& flag, std::vector<Value>& target,
                          const std::string& help) {
  const auto append = [&target](const Value& value) { target.push_back(value); };
  return command.add_option_function<Value>(flag, append, help)->trigger_on_parse();
}

// CLI11 would read `010` as octal.
std::int64_t decimal(const std::string& flag, const std::string& text) {
  std::int64_t number = 0;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (fault != std::errc() || *end != '\0') throw CLI::ValidationError(flag, "this must be a whole number");
  return number;
}

void add_json(CLI::App& command, Arguments& to) { command.add_flag("--json", to.json, "Print JSON instead of text"); }

// A command on one registered contract.
CLI::App& add_named(CLI::App& app, const std::string& name, const std::string& help, Arguments& to) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("NAME", to.subject, "The contract")->required();
  add_json(command, to);
  return command;
}

void add_csv_options(CLI::App& command, CsvOptions& to) {
  CLI::App& group = *command.add_option_group("How CSV is written");
  group.add_option("--encoding", to.encoding, "Such as windows-1252 or utf-16 (default: UTF-8)")->type_name("NAME");
  const auto set_delimiter = [&](const std::string& text) {
    to.delimiter = text == "tab" || text == "\\t" ? "\t" : text;
  };
  group.add_option_function<std::string>("--delimiter", set_delimiter,
                                         "Default: the one of , ; | and tab that the header uses");
  group.add_option("--header-row", to.header_row, "The header's row, from 1, if a title stands above it")
      ->type_name("N");
  group.add_flag("--no-header", to.no_header, "The first row is data; columns are named field1, field2…")
      ->excludes("--header-row");
  group.add_flag("--skip-initial-space", to.skip_initial_space, "Pass over spaces after a delimiter");
  group.add_option("--decimal-char", to.decimal_char, "The decimal mark (default: .)");
  group.add_option("--group-char", to.group_char, "The mark between groups of digits");
  group.add_option("--date-format", to.date_format, "A strptime pattern, such as %d/%m/%Y")->type_name("PATTERN");
}

void add_result_options(CLI::App& query, Arguments& to) {
  add_choice(query, "--format", to.format, result_formats(),
             "The result's format (default: by FILE's ending, or table)");
  query.add_flag("--json", to.json, "The same as --format json, with errors as JSON too")->excludes("--format");
  query.add_option("-o,--out", to.out, "Write the result here")->type_name("FILE");
}

void add_input_options(CLI::App& command, Arguments& to) {
  add_csv_options(command, to.csv);
  add_repeated(command, "--type", to.types, "Read a column as this type, instead of inferring one")
      ->type_name("COLUMN=TYPE");
  add_choice(command, "--blank-rows", to.blank_rows, {{"skip", BlankRows::Skip}, {"keep", BlankRows::Keep}},
             "What a CSV row of empty cells is: padding, or a row of nulls");
}

void add_on_write_violation(CLI::App& command, OnWriteViolation& to) {
  add_choice(
      command, "--on-violation", to,
      {{"refuse", OnWriteViolation::Refuse}, {"exclude", OnWriteViolation::Exclude}, {"warn", OnWriteViolation::Warn}},
      "If rows break a rule: write nothing (default), set them aside, or write them all");
}

void add_on_read_violation(CLI::App& command, OnReadViolation& to) {
  add_choice(command, "--on-violation", to,
             {{"exclude", OnReadViolation::Exclude}, {"refuse", OnReadViolation::Refuse}},
             "If stored rows break a rule: leave them out (default), or refuse the query");
}

void add_timeout(CLI::App& command, QueryOptions& to) {
  const auto set_timeout = [&](double seconds) {
    if (std::isnan(seconds) || seconds < 0.001 || seconds > kLongestTimeout) {
      throw CLI::ValidationError("--timeout", "this must be from 0.001 seconds to a year");
    }
    to.time_limit = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
  };
  command.add_option_function<double>("--timeout", set_timeout, "The time limit (default: 600)")->type_name("SECONDS");
}

void add_caller(CLI::App& command, CallerArguments& to) {
  CLI::App& group = *command.add_option_group("Caller");
  add_text(group, "--caller", to.file, "A YAML or JSON caller document; flags override it")->type_name("FILE");
  add_text(group, "--id", to.id, "The caller's id (default: cli)");
  add_text(group, "--tenant", to.tenant, "The caller's organisation");
  add_text(group, "--purpose", to.purpose, "What the query is for");
  add_repeated(group, "--role", to.roles, "The caller's roles")->type_name("ROLE,…");
  const auto set_clearance = [&](const std::string& text) { to.clearance = decimal("--clearance", text); };
  group.add_option_function<std::string>("--clearance", set_clearance, "A clearance level")->type_name("INT");
  add_text(group, "--tier", to.tier, "A tier");
  add_text(group, "--classification", to.classification, "A classification");
  add_text(group, "--now", to.now, "The query's time, in RFC 3339 (default: the clock's)");
}

void add_contract_commands(CLI::App& app, Arguments& to) {
  const std::string schema_help = "A CSV or Parquet file with all the data's columns";
  CLI::App& enrol = *app.add_subcommand("register", "Check a contract and store it in the workspace");
  enrol.add_option("FILE", to.subject, "The contract, in YAML or JSON")->required();
  CLI::App& source = *enrol.add_option_group("Row schema");
  source.add_option("--schema", to.input, schema_help)->type_name("SAMPLE");
  source.add_option("--compiled", to.compiled, "What `stipule compile -o` wrote")->type_name("FILE");
  source.require_option(1);
  enrol.add_flag("--cascade", to.registration.cascade,
                 "Register nothing if a contract that inherits from it cannot follow");

  CLI::App& compile = *app.add_subcommand("compile", "Check a contract without storing it");
  compile.add_option("FILE", to.subject, "The contract, in YAML or JSON")->required();
  compile.add_option("--schema", to.input, schema_help)->type_name("SAMPLE")->required();
  compile.add_option("-o,--out", to.out, "Write the compiled contract here")->type_name("FILE");
  compile.add_option("--dialect", to.dialect, "Print its rules as this SQL")->check(CLI::IsMember({"spark"}));
  for (CLI::App* command : {&enrol, &compile}) {
    add_input_options(*command, to);
    add_json(*command, to);
  }

  CLI::App& publish = add_named(app, "publish", "Let another tenant see a contract", to);
  add_repeated(publish, "--to", to.audiences, "Tenants, or `public` for all")->type_name("TENANT,…")->required();
  publish.add_flag("--revoke", to.revoke, "Withdraw it instead");
  add_named(app, "unregister", "Remove a contract, and keep its data", to)
      .add_option("--version", to.version, "Only this version; the one before it is then served")
      ->check([](const std::string& text) { return text.empty() ? "this needs a version" : ""; })
      ->type_name("V");
  add_named(app, "show", "Print a registered contract and its row schema", to)
      .add_option("--version", to.version, "Default: the highest")
      ->type_name("V");
  add_json(*app.add_subcommand("list", "Show every contract and the state of its data"), to);
}

void add_data_commands(CLI::App& app, Arguments& to) {
  CLI::App& write = *app.add_subcommand("write", "Write rows under a contract, in place of the stored ones");
  write.add_option("NAME_OR_FILE", to.subject, "A registered contract, or a contract file to register")->required();
  write.add_option("--input", to.input, "The rows, as CSV or Parquet")->type_name("FILE")->required();
  write.add_flag("--append", to.write.append, "Add to the stored rows");
  const auto add_keys = [&](const std::string& text) {
    to.write.merge = split_names(text);
    // With no key this would be an overwrite.
    if (text.empty()) throw CLI::ValidationError("--merge", "this needs a column's name");
  };
  write
      .add_option_function<std::string>("--merge", add_keys,
                                        "Replace the stored rows with these keys, and add the rest")
      ->type_name("KEY[,KEY…]")
      ->excludes("--append");
  write.add_flag("--force", to.write.force, "Replace rows that another tool wrote, or replace all rows with none");
  add_on_write_violation(write, to.write.on_violation);
  write.add_option("--excluded", to.excluded, "Where the rows set aside go, as Parquet")->type_name("FILE");
  write.add_flag("--ignore-extra", to.write.ignore_extra, "Leave out input columns that the row schema lacks");
  add_input_options(write, to);
  add_json(write, to);

  CLI::App& validate = *app.add_subcommand("validate", "Check all the stored data, and print the verdict as JSON");
  validate.add_option("NAME", to.subject, "The contract")->required();
  validate.add_flag("--json", to.json, "Print an error as JSON too");

  CLI::App& erase = add_named(app, "delete", "Remove the stored rows that meet a condition", to);
  erase.add_option("--where", to.where, "Such as \"row.email == 'a@b.org'\"; it sees hidden columns and rows")
      ->type_name("CEL")
      ->required();
  erase.add_flag("--dry-run", to.dry_run, "Only count them");
  add_named(app, "compact", "Merge small files, refresh flags and masks, and cluster rows by tenant", to);
  const auto set_age = [&](const std::string& text) { to.vacuum.older_than.emplace(decimal("--older-than", text)); };
  CLI::App& vacuum = add_named(app, "vacuum", "End a table's history, and remove all files that no reader needs", to);
  vacuum
      .add_option_function<std::string>("--older-than", set_age,
                                        "On S3 and Iceberg: keep what was replaced since (default: 3600 on S3, else 0)")
      ->type_name("SECONDS");
  vacuum.add_flag("--force", to.vacuum.force, "Also expire Iceberg snapshots that are staged, or that retention keeps");
  const auto set_days = [&](double days) { to.keep_history.emplace(std::llround(days * 24 * 3600)); };
  add_named(app, "history", "List the states that a table can be read at, or restored to", to)
      .add_option_function<double>("--keep-days", set_days, "From now on, keep replaced states this long (default: 7)")
      ->check(CLI::Range(0.0, 36'500.0).description(""))
      ->type_name("DAYS");
  CLI::App& restore = add_named(app, "restore", "Make an earlier state of a table the newest", to);
  const auto set_state = [&](const std::string& text) { to.restore.to = decimal("--to", text); };
  restore.add_option_function<std::string>("--to", set_state, "From `history` (default: before the last change)")
      ->type_name("COMMIT");
  restore.add_flag("--force", to.restore.force, "Even if the rows do not fit the contract, or had stricter rules");
}

void add_reading_commands(CLI::App& app, Arguments& to) {
  CLI::App& query = *app.add_subcommand("query", "Run one SQL query as a caller");
  query.add_option("SQL", to.subject, "The query; quote a contract's name: \"sales/orders\"")->required();
  add_result_options(query, to);
  query.add_flag("--envelope", to.query.envelope, "Print how the query was answered to standard error");
  query.add_flag("--explain", to.explain, "Show the physical plan instead; for the operator only");
  add_on_read_violation(query, to.query.on_violation);
  query.add_flag_callback("--no-stored", [&] { to.query.use_stored = false; }, "Evaluate every rule afresh");
  const auto add_snapshot = [&](const std::string& text) {
    const std::size_t equals = text.rfind('=');
    if (equals == std::string::npos) throw CLI::ValidationError("--as-of", "this must be NAME=COMMIT");
    if (!to.query.as_of.emplace(text.substr(0, equals), decimal("--as-of", text.substr(equals + 1))).second)
      throw CLI::ValidationError("--as-of", "a contract is named twice");
  };
  query.add_option_function<std::string>("--as-of", add_snapshot, "Read a table at a state that `history` lists")
      ->type_name("NAME=COMMIT")
      ->trigger_on_parse();
  add_timeout(query, to.query);
  query.add_flag("--sign", to.sign, "Sign the envelope with the workspace's key");
  add_text(query, "--signer", to.signer, "Have the signer at unix:PATH or HOST:PORT sign it")
      ->type_name("ADDRESS")
      ->excludes("--sign");
  query.add_option("--signature", to.signature, "Write the JWS here, in place of the envelope on standard error")
      ->type_name("FILE");
  add_caller(query, to.caller);

  add_caller(add_named(app, "describe", "Show the columns that a caller may query", to), to.caller);

  CLI::App& audit = *app.add_subcommand("audit", "Work with the audit log")->require_subcommand(1);
  CLI::App& verify = *audit.add_subcommand("verify", "Check the log's hash chain");
  verify.add_option("--head", to.head, "The head that an earlier check printed; it must still be there")
      ->type_name("HASH");
  add_json(verify, to);
}

void add_privacy_commands(CLI::App& app, Arguments& to) {
  CLI::App& check = *app.add_subcommand("check", "Try a contract on some data, and show what each caller would get");
  check.add_option("CONTRACT", to.subject, "The contract, in YAML or JSON")->required();
  check.add_option("--data", to.input, "The rows, as CSV or Parquet")->type_name("FILE")->required();
  add_repeated(check, "--caller", to.caller_files, "A caller document; repeat it for several")->type_name("FILE");
  add_repeated(check, "--parent", to.parents, "A contract that it inherits from; the root first")->type_name("FILE");
  check.add_option("--rows", to.preview_rows, "How many rows to show for each caller (default: 10)")
      ->check(CLI::Range(0, 1'000'000).description(""));
  check.add_flag("--strict", to.strict, "Also exit with 1 for a warning, a row that would be dropped, or no rows");
  add_input_options(check, to);

  CLI::App& budget =
      *app.add_subcommand("budget", "Set a privacy budget's limit; or `budget list`, or `budget reset NAME`");
  budget.add_option("NAME", to.subject, "The budget; or `list`, or `reset`")->required();
  budget.add_option("BUDGET", to.budget_to_reset, "After `reset`: the budget whose spending is forgotten");
  budget.add_option("--limit", to.limit, "What each caller may spend")->type_name("EPSILON");
  add_text(budget, "--tenant", to.caller.tenant, "With --id: reset only this caller");
  add_text(budget, "--id", to.caller.id, "With --tenant: reset only this caller");

  CLI::App& function = *app.add_subcommand("function", "Work with WebAssembly functions")->require_subcommand(1);
  CLI::App& enrol = *function.add_subcommand("register", "Check a function and store it in the workspace");
  enrol.add_option("MODULE", to.subject, "A .wasm or .wat file")->required();
  enrol.add_option("--manifest", to.manifest, "Its name, version and signature, in YAML")
      ->type_name("FILE")
      ->required();
  enrol.add_option("--owner", to.owner, "Whose contracts may call it")->type_name("TENANT")->required();
  enrol.callback([&to] { to.subcommand = "register"; });
  CLI::App& list = *function.add_subcommand("list", "Show the registered functions");

  app.add_subcommand("key", "Print the public key that checks what `query --sign` signs");
  CLI::App& verify = *app.add_subcommand("verify", "Check a saved result against its signed envelope");
  verify.add_option("RESULT", to.subject, "The result, as `query` wrote it")->required();
  verify.add_option("--signature", to.signature, "The JWS, or the envelope that holds it")
      ->type_name("FILE")
      ->required();
  verify.add_option("--key", to.key, "What `stipule key` printed")->type_name("FILE")->required();
  add_text(verify, "--sql", to.signed_sql, "Also check that it is the result of exactly this query");
  for (CLI::App* command : {&check, &budget, &enrol, &list, &verify}) add_json(*command, to);
}

void add_serving_commands(CLI::App& app, Arguments& to) {
  CLI::App& token = *app.add_subcommand("token", "Work with the tokens that a server takes")->require_subcommand(1);
  const auto add_token = [&](const std::string& name, const std::string& help) -> CLI::App& {
    return *token.add_subcommand(name, help)->callback([&to, name] { to.subcommand = name; });
  };
  CLI::App& create = add_token("create", "Make a token for a caller, and print it once");
  add_caller(create, to.caller);
  add_text(create, "--expires", to.expires, "An RFC 3339 time, or a span such as 12h or 90d")->type_name("WHEN");
  create.add_flag("--write", to.may_write, "It may also ingest rows into its tenant's contracts");
  add_json(add_token("list", "Show the tokens, but not their secrets"), to);
  CLI::App& revoke = add_token("revoke", "End a token at once");
  revoke.add_option("ID", to.subject, "Its id, or the token itself")->required();
  add_json(revoke, to);

  CLI::App& serve = *app.add_subcommand("serve", "Serve the workspace over HTTP, MCP and Flight SQL");
  const auto add_setting = [&](const std::string& flag, const std::string& type, const std::string& help) {
    const auto pass_on = [&to, flag](const std::string& value) { to.serving.push_back(flag.substr(2) + "=" + value); };
    serve.add_option_function<std::string>(flag, pass_on, help)->type_name(type);
  };
  add_setting("--bind", "ADDRESS", "Default: 127.0.0.1");
  add_setting("--port", "N", "For HTTP (default: 8000); 0 takes a free one");
  add_setting("--flight-port", "N", "Also serve Flight SQL, on this port");
  add_setting("--config", "FILE", "Settings, packages and limits, in YAML or JSON; flags override it");
  add_setting("--tls-cert", "FILE", "A certificate chain in PEM, for both ports");
  add_setting("--tls-key", "FILE", "Its private key");
  serve.add_flag_callback(
      "--trust-caller-header", [&to] { to.serving.emplace_back("trust-caller-header=true"); },
      "Flight believes `x-peql-caller`, from whoever can connect");

  CLI::App& mcp = *app.add_subcommand("mcp", "Serve MCP on standard input and output, as one caller");
  mcp.add_option("FOLDER", to.folders, "The folders in which its package tools may read");
  add_caller(mcp, to.caller);
}

void add_destination(CLI::App& command, Arguments& to) {
  command.add_option("DEST", to.subject, "A folder, or a .zip or .duckdb file")->required();
  command.add_option("-f,--format", to.convert.format,
                     "csv, parquet, duckdb or zipcsv (default: by the name's ending, or parquet)");
  command.add_flag("--overwrite", to.convert.overwrite, "Replace a package that is there");
}

void add_scope_options(CLI::App& command, Arguments& to) {
  add_destination(command, to);
  command.add_option("--tables", to.kept_tables, "Keep only these")->delimiter(',')->type_name("NAME,…");
  add_repeated(command, "--columns", to.kept_columns, "Keep only these columns of a table")->type_name("TABLE NAME,…");
  add_repeated(command, "--where", to.scope.where, "Keep a table's rows for which this is true")
      ->type_name("TABLE CEL");
  CLI::Option* bbox = command.add_option("--bbox", to.bbox, "Keep the rows that touch this box")
                          ->delimiter(',')
                          ->expected(4)
                          ->type_name("MINX,MINY,MAXX,MAXY");
  CLI::Option* polygon = add_text(command, "--polygon", to.shape, "Or this shape: WKT, GeoJSON, or a file of either")
                             ->excludes(bbox)
                             ->type_name("SHAPE");
  command.add_option("--buffer", to.buffer, "And all within this distance of it")->needs(polygon);
  command.add_option("--geometry-column", to.scope.geometry_column, "Where the shapes are (default: geometry)")
      ->type_name("NAME");
  command.add_option("--xy", to.scope.xy, "Or two columns of coordinates")
      ->delimiter(',')
      ->expected(2)
      ->type_name("X,Y");
  command.add_flag("--follow-keys", to.scope.follow_keys,
                   "Also keep what refers to those rows, and all that is needed");
}

void add_fetch_urls(CLI::App& command, Arguments& to) {
  command.add_flag("--fetch-urls,!--no-fetch-urls", to.fetch_urls,
                   "Fetch the URLs inside the descriptor; by default only if it is remote itself");
}

void add_package_commands(CLI::App& app, Arguments& to) {
  CLI::App& package = *app.add_subcommand("package", "Work with Frictionless data packages")->require_subcommand(1);
  const auto add = [&](const std::string& name, const std::string& help) -> CLI::App& {
    CLI::App& command = *package.add_subcommand(name, help);
    command
        .add_option("SOURCE", to.source,
                    "A descriptor, a folder, a zip, a .duckdb file or one table's file, or its URL")
        ->required();
    command.add_option("--spec", to.package.spec, "A descriptor, or a Table Schema, in place of the source's own")
        ->type_name("FILE");
    command
        .add_option("--fields-match", to.package.fields_match,
                    "exact, equal, subset, superset or partial, in place of each schema's")
        ->type_name("RULE");
    add_fetch_urls(command, to);
    add_repeated(command, "--table", to.tables, "Load only this table; repeat it for several")->type_name("NAME");
    add_csv_options(command, to.csv);
    if (name != "query") add_json(command, to);
    command.add_flag("-y,--yes", to.yes, "Do not ask before work that may take minutes");
    command.callback([&to, name] { to.subcommand = name; });
    return command;
  };
  CLI::App& validate = add("validate", "Check every table against the descriptor");
  validate.add_flag("--strict", to.validate.strict,
                    "Count a check that could not run, or a missing schema, as an error");
  validate.add_flag("--allow-unchecked", to.allow_unchecked, "Exit with 0 though a declared check could not run")
      ->excludes("--strict");
  validate.add_option("--html", to.out, "Also write the report as one HTML file")->type_name("FILE");
  validate.add_option("--failures", to.validate.failures, "Also write every failing row, as Parquet")
      ->type_name("FILE");
  validate.add_option("--rules", to.validate.rules, "More CEL rules for each table, as YAML or JSON")
      ->type_name("FILE");
  add("info", "List the tables, with their rows and columns");
  CLI::App& infer = add("infer", "Write a descriptor from all the rows");
  infer.add_flag("--update", to.update, "Add new columns and fresh hashes to the descriptor, and keep the rest");
  infer.add_option("-o,--out", to.out, "Write it here, or with - print it (default: beside the data)")
      ->type_name("FILE");
  CLI::App& query = add("query", "Run one SQL query over the typed tables");
  query.add_option("SQL", to.subject, "The query")->required();
  add_result_options(query, to);
  add_destination(add("convert", "Write the package in another format"), to);
  add_scope_options(add("scope", "Write a part of the package"), to);
}

void add_bridge_commands(CLI::App& app, Arguments& to) {
  CLI::App& import = *app.add_subcommand("import", "Make contracts of an ODCS contract or a data package");
  import.add_option("SOURCE", to.source, "An ODCS v3 file, a data package, or a folder of tables")->required();
  import.add_option("-o,--out", to.import.out, "The folder for the contracts")->type_name("DIR")->required();
  import.add_flag("--load", to.import.load, "Also register them, and write the package's rows");
  import.add_flag("--overwrite", to.import.overwrite, "Replace files, contracts and rows that are there");
  import.add_flag("--force", to.import.force, "As for `write`; and replace a published contract with a laxer one");
  import.add_option("--name", to.import.name, "Name the contracts NAME/<table>")->type_name("NAME");
  import.add_option("--owner", to.import.owner, "Their owner")->type_name("TENANT");
  import.add_option("--binding", to.import.binding, "Where their rows are kept (default: data)")->type_name("FOLDER");
  add_repeated(import, "--table,--object", to.tables, "Only this table; repeat it for several")->type_name("NAME");
  import.add_option("--spec", to.package.spec, "A descriptor in place of the source's own")->type_name("FILE");
  add_fetch_urls(import, to);
  add_on_write_violation(import, to.import.on_violation);
  import.add_option("--excluded", to.import.excluded, "The folder for the rows set aside")->type_name("DIR");
  add_csv_options(import, to.csv);

  CLI::App& view = *app.add_subcommand("export", "Write what a caller may see as a data package");
  view.add_option("NAME", to.source, "The contract")->required();
  add_destination(view, to);
  add_repeated(view, "--column", to.columns, "Only this column; repeat it for several")->type_name("NAME");
  add_on_read_violation(view, to.query.on_violation);
  add_timeout(view, to.query);
  view.add_flag("--sign", to.sign, "Sign the envelope with the workspace's key");
  add_caller(view, to.caller);

  CLI::App& diff = *app.add_subcommand("diff", "Say what a change to a contract breaks, and what it may reveal");
  diff.footer("Exits with 0, or 1 if it breaks consumers, 3 if it may widen access, 4 if both; 2 is an error.");
  diff.add_option("OLD", to.source, "A contract file, a registered name, or NAME@VERSION")->required();
  diff.add_option("NEW", to.subject, "The same")->required();
  add_repeated(diff, "--parent", to.parents, "A contract that they inherit from")->type_name("FILE");
  add_repeated(diff, "--old-parent", to.old_parents, "One that only OLD inherits from")->type_name("FILE");
  add_repeated(diff, "--new-parent", to.new_parents, "One that only NEW inherits from")->type_name("FILE");
  diff.add_option("--data", to.input, "Rows to count over, as CSV or Parquet")->type_name("FILE");
  add_repeated(diff, "--caller", to.caller_files, "A caller document; repeat it for several")->type_name("FILE");
  add_input_options(diff, to);
  for (CLI::App* command : {&import, &view, &diff}) add_json(*command, to);
}

}  // namespace

Arguments parse_arguments(int count, const char* const* words) {
  Arguments arguments;
  CLI::App app("Holds data to its contract: checks rows on the way in, and enforces who sees what.", "stipule");
  app.fallthrough()->require_subcommand(0, 1);
  // After a command it would be taken for a contract's version, and the command would seem to have succeeded.
  const auto print_version = [&] {
    if (!app.get_subcommands().empty()) throw CLI::ValidationError("--version", "this command has no such flag");
    throw CLI::CallForVersion("stipule " + std::string(version()), 0);
  };
  app.add_flag_callback("--version", print_version, "Print the program's version")->trigger_on_parse();
  app.add_option("--root", arguments.root, "The workspace (default: the current folder)")->type_name("DIR");
  app.add_option("--memory-limit", arguments.engine.memory_limit, "Such as 2GB (default: 80% of the machine's)")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->type_name("SIZE");
  app.add_option("--threads", arguments.engine.threads, "Default: one for each core")
      ->check(CLI::Range(1, 1024).description(""));
  IcebergOptions& iceberg = arguments.engine.iceberg;
  app.add_option("--catalog", iceberg.catalog, "Iceberg's SQL catalog (default: _peql/catalog.db)")->type_name("FILE");
  app.add_option("--catalog-name", iceberg.catalog_name, "Default: default")->type_name("NAME");
  app.add_option("--warehouse", iceberg.warehouse, "Where new Iceberg tables go (default: warehouse)")
      ->type_name("DIR_OR_URL");
  add_contract_commands(app, arguments);
  add_data_commands(app, arguments);
  add_reading_commands(app, arguments);
  add_privacy_commands(app, arguments);
  add_serving_commands(app, arguments);
  add_package_commands(app, arguments);
  add_bridge_commands(app, arguments);
  try {
    app.parse(count, words);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A command");
    arguments.command = app.get_subcommands()[0]->get_name();
  } catch (const CLI::Success& answer) {
    app.exit(answer);
  } catch (const CLI::ParseError& error) {
    arguments.json = std::ranges::count(words, words + count, std::string_view("--json")) > 0;
    arguments.misuse = std::string(error.what()) + "\nRun with --help to see the commands and their options.";
  }
  return arguments;
}

}  // namespace stipule::cli
