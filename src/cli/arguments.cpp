#include "arguments.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include <CLI/CLI.hpp>

namespace stipule::cli {
namespace {

constexpr double kLongestTimeout = 365.0 * 24 * 3600;

template <class Enum>
void add_choice(CLI::App& command, const std::string& flag, Enum& target, const std::map<std::string, Enum>& choices,
                const std::string& help) {
  const auto choose = [&target, choices](const std::string& word) { target = choices.at(word); };
  command.add_option_function<std::string>(flag, choose, help)->check(CLI::IsMember(choices))->type_name("");
}

// CLI11 would read `[a,b]` as two values, and an empty one as none.
CLI::Option* add_text(CLI::App& command, const std::string& flag, std::optional<std::string>& target,
                      const std::string& help) {
  return command.add_option_function<std::string>(flag, [&target](const std::string& text) { target = text; }, help);
}

CLI::Option* add_repeated(CLI::App& command, const std::string& flag, std::vector<std::string>& target,
                          const std::string& help) {
  const auto append = [&target](const std::string& text) { target.push_back(text); };
  return command.add_option_function<std::string>(flag, append, help)->trigger_on_parse();
}

// CLI11 would read `010` as octal.
std::int64_t decimal(const std::string& flag, const std::string& text) {
  std::int64_t number = 0;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (fault != std::errc() || *end != '\0') throw CLI::ValidationError(flag, "this must be a whole number");
  return number;
}

void add_json(CLI::App& command, Arguments& to) { command.add_flag("--json", to.json, "Print JSON instead of text"); }

void add_input_options(CLI::App& command, Arguments& to) {
  add_repeated(command, "--type", to.types, "Read a column as this type, instead of inferring one")
      ->type_name("COLUMN=TYPE");
  add_choice(command, "--blank-rows", to.blank_rows, {{"skip", BlankRows::Skip}, {"keep", BlankRows::Keep}},
             "What a CSV row of empty cells is: padding, or a row of nulls");
}

void add_caller(CLI::App& command, CallerArguments& to) {
  CLI::App& group = *command.add_option_group("Caller");
  add_text(group, "--caller", to.file, "A YAML or JSON caller document; flags override it")->type_name("FILE");
  add_text(group, "--id", to.id, "The caller's id (default: cli)");
  add_text(group, "--tenant", to.tenant, "The caller's organisation");
  add_text(group, "--purpose", to.purpose, "What the query is for");
  add_repeated(group, "--role", to.roles, "A role; repeat it for several");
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

  CLI::App& compile = *app.add_subcommand("compile", "Check a contract without storing it");
  compile.add_option("FILE", to.subject, "The contract, in YAML or JSON")->required();
  compile.add_option("--schema", to.input, schema_help)->type_name("SAMPLE")->required();
  compile.add_option("-o,--out", to.out, "Write the compiled contract here")->type_name("FILE");
  for (CLI::App* command : {&enrol, &compile}) {
    add_input_options(*command, to);
    add_json(*command, to);
  }

  CLI::App& publish = *app.add_subcommand("publish", "Let another tenant see a contract");
  publish.add_option("NAME", to.subject, "The contract")->required();
  publish.add_option("--to", to.audience, "A tenant, or `public` for all")->type_name("TENANT")->required();
  publish.add_flag("--revoke", to.revoke, "Withdraw it instead");
  add_json(publish, to);
  add_json(*app.add_subcommand("list", "Show every contract and the state of its data"), to);
}

void add_data_commands(CLI::App& app, Arguments& to) {
  CLI::App& write = *app.add_subcommand("write", "Write rows under a contract, in place of the stored ones");
  write.add_option("NAME_OR_FILE", to.subject, "A registered contract, or a contract file to register")->required();
  write.add_option("--input", to.input, "The rows, as CSV or Parquet")->type_name("FILE")->required();
  write.add_flag("--append", to.write.append, "Add to the stored rows");
  add_choice(
      write, "--on-violation", to.write.on_violation,
      {{"refuse", OnWriteViolation::Refuse}, {"exclude", OnWriteViolation::Exclude}, {"warn", OnWriteViolation::Warn}},
      "If rows break a rule: write nothing (default), set them aside, or write them all");
  write.add_option("--excluded", to.excluded, "Where the rows set aside go, as Parquet")->type_name("FILE");
  write.add_flag("--ignore-extra", to.write.ignore_extra, "Leave out input columns that the row schema lacks");
  add_input_options(write, to);
  add_json(write, to);

  CLI::App& validate = *app.add_subcommand("validate", "Check all the stored data, and print the verdict as JSON");
  validate.add_option("NAME", to.subject, "The contract")->required();
  validate.add_flag("--json", to.json, "Print an error as JSON too");
}

void add_reading_commands(CLI::App& app, Arguments& to) {
  CLI::App& query = *app.add_subcommand("query", "Run one SQL query as a caller");
  query.add_option("SQL", to.subject, "The query; quote a contract's name: \"sales/orders\"")->required();
  add_choice(query, "--format", to.format,
             {{"table", Format::Table}, {"json", Format::Json}, {"arrow", Format::Arrow}, {"parquet", Format::Parquet}},
             "The result's format (default: table)");
  query.add_flag("--json", to.json, "The same as --format json, with errors as JSON too")->excludes("--format");
  query.add_option("-o,--out", to.out, "Write the result here")->type_name("FILE");
  query.add_flag("--envelope", to.query.envelope, "Print how the query was answered to standard error");
  query.add_flag("--explain", to.explain, "Show the physical plan instead; for the operator only");
  add_choice(query, "--on-violation", to.query.on_violation,
             {{"exclude", OnReadViolation::Exclude}, {"refuse", OnReadViolation::Refuse}},
             "If stored rows break a rule: leave them out (default), or refuse the query");
  query.add_flag_callback("--no-stored", [&] { to.query.use_stored = false; }, "Evaluate every rule afresh");
  const auto set_timeout = [&](double seconds) {
    if (std::isnan(seconds) || seconds < 0.001 || seconds > kLongestTimeout) {
      throw CLI::ValidationError("--timeout", "this must be from 0.001 seconds to a year");
    }
    to.query.time_limit = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
  };
  query.add_option_function<double>("--timeout", set_timeout, "The time limit (default: 600)")->type_name("SECONDS");
  add_caller(query, to.caller);

  CLI::App& describe = *app.add_subcommand("describe", "Show the columns that a caller may query");
  describe.add_option("NAME", to.subject, "The contract")->required();
  add_caller(describe, to.caller);
  add_json(describe, to);

  CLI::App& audit = *app.add_subcommand("audit", "Work with the audit log")->require_subcommand(1);
  CLI::App& verify = *audit.add_subcommand("verify", "Check the log's hash chain");
  verify.add_option("--head", to.head, "The head that an earlier check printed; it must still be there")
      ->type_name("HASH");
  add_json(verify, to);
}

}  // namespace

Arguments parse_arguments(int count, const char* const* words) {
  Arguments arguments;
  CLI::App app("Holds data to its contract: checks rows on the way in, and enforces who sees what.", "stipule");
  app.fallthrough()->require_subcommand(0, 1);
  app.set_version_flag("--version", "stipule " + std::string(version()));
  app.add_option("--root", arguments.root, "The workspace (default: the current folder)")->type_name("DIR");
  app.add_option("--memory-limit", arguments.engine.memory_limit, "Such as 2GB (default: 80% of the machine's)")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->type_name("SIZE");
  app.add_option("--threads", arguments.engine.threads, "Default: one for each core")
      ->check(CLI::Range(1, 1024).description(""));
  add_contract_commands(app, arguments);
  add_data_commands(app, arguments);
  add_reading_commands(app, arguments);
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
