// The commands on contracts themselves: register, compile, check, publish, unregister, show and list.
#include <algorithm>

#include <fmt/chrono.h>
#include <fmt/ranges.h>
#include <stipule/spark.hpp>

#include "commands.hpp"
#include "name_lists.hpp"
#include "output.hpp"
#include "shared_arguments.hpp"

namespace stipule::cli {
namespace {

constexpr const char* kContractFileHelp = "The contract, in YAML or JSON";
constexpr const char* kSchemaSampleHelp = "A CSV or Parquet file with the columns that the contract does not declare";

std::string contract_heading(const ContractInfo& contract) {
  return fmt::format("{} v{} ({})", contract.name, contract.version, short_hash(contract.compilation_hash));
}

void print_registration_notes(const Registration& registration) {
  print_notes(registration.notes);
  print_widening_notes(registration.widened);
  for (const std::string& child : registration.stale_children)
    print_note(fmt::format("`{}` is not served until it is registered again", child));
}

Compiled compile_document(const Engine& engine, const Document& document, const InputArguments& sample) {
  if (sample.paths.empty() && !sample.types.empty()) throw_usage_error("--type goes with --schema");
  if (sample.paths.empty()) return engine.compile(document);
  const Input input = open_input(sample);
  Compiled compiled = engine.compile(document, input);
  print_notes(input.notes());
  return compiled;
}

struct RegisterArguments {
  std::string contract_file;
  InputArguments sample;
  std::string compiled_file;  // In place of `sample`.
  RegisterOptions options;
};

int register_policy(Engine& engine, const Document& document, const RegisterArguments& arguments, bool as_json) {
  if (!arguments.sample.paths.empty() || !arguments.compiled_file.empty())
    throw_usage_error("a policy takes no --schema or --compiled");
  const PolicyInfo policy = engine.register_policy(document);
  print_report(policy, as_json, fmt::format("registered the policy {}", policy_summary(policy)));
  print_widening_notes(policy.widened);
  return 0;
}

int run_register(const RegisterArguments& arguments, const GlobalArguments& global) {
  Engine engine(global.root, global.engine);
  const Document document = Document::from_file(arguments.contract_file);
  if (document.is_policy()) return register_policy(engine, document, arguments, global.json);
  const bool is_precompiled = !arguments.compiled_file.empty();
  if (is_precompiled && !arguments.sample.types.empty()) throw_usage_error("--type goes with --schema, not --compiled");
  const Compiled compiled = is_precompiled ? Compiled::load(document, arguments.compiled_file)
                                           : compile_document(engine, document, arguments.sample);
  const Registration registration = engine.register_contract(compiled, arguments.options);
  print_warnings(registration.contract.warnings);
  if (global.json) {
    print_line("{}", to_json(registration));
  } else {
    print_line("registered {}", contract_heading(registration.contract));
    for (const std::string& child : registration.recompiled) print_line("recompiled {}", child);
  }
  print_registration_notes(registration);
  return 0;
}

}  // namespace

void add_register_command(Command& program) {
  Command command = program.subcommand("register", "Check a contract or a policy, and store it in the workspace");
  RegisterArguments& arguments = command.runs(run_register);
  command.option("FILE", arguments.contract_file, "The contract or the policy, in YAML or JSON").required();
  command.repeated_option("--schema", arguments.sample.paths, kSchemaSampleHelp)
      .type_name("SAMPLE")
      .not_empty("this needs a file");
  command.option("--compiled", arguments.compiled_file, "What `stipule compile -o` wrote")
      .type_name("FILE")
      .not_empty("this needs a file")
      .excludes("--schema");
  command.flag("--cascade", arguments.options.cascade,
               "Register nothing if a contract that inherits from it cannot follow");
  add_input_options(command, arguments.sample, "--schema");
  command.json_flag();
}

namespace {

struct CompileArguments {
  std::string contract_file;
  InputArguments sample;
  std::string out;
  std::string dialect;
};

int run_compile(const CompileArguments& arguments, const GlobalArguments& global) {
  check_output_extension("--out", arguments.out, "json");
  const Engine engine(global.root, global.engine);
  check_output_is_not_input("--out", arguments.out, {arguments.contract_file});
  check_output_is_not_input("--out", arguments.out, arguments.sample.all_paths());
  const Document document = Document::from_file(arguments.contract_file);
  const Compiled compiled = compile_document(engine, document, arguments.sample);
  // The JSON has the same form as that of `register`.
  const Registration report{compiled.info()};
  const auto script = arguments.dialect.empty() ? std::nullopt : std::optional(spark::compile(engine, compiled));
  if (!arguments.out.empty()) compiled.save(arguments.out);
  print_warnings(report.contract.warnings);
  if (script) {
    print_line("{}", global.json ? to_json(*script) : to_text(*script));
  } else {
    print_report(report, global.json, fmt::format("compiled {}", contract_heading(report.contract)));
  }
  return 0;
}

}  // namespace

void add_compile_command(Command& program) {
  Command command = program.subcommand("compile", "Check a contract without storing it");
  CompileArguments& arguments = command.runs(run_compile);
  command.option("FILE", arguments.contract_file, kContractFileHelp).required();
  command.repeated_option("--schema", arguments.sample.paths, kSchemaSampleHelp)
      .type_name("SAMPLE")
      .not_empty("this needs a file");
  command.option("-o,--out", arguments.out, "Write the compiled contract here").type_name("FILE");
  command.option("--dialect", arguments.dialect, "Print its rules as this SQL").one_of({"spark"});
  add_input_options(command, arguments.sample, "--schema");
  command.json_flag();
}

namespace {

struct CheckArguments {
  std::string contract_file;
  InputArguments data;
  std::vector<std::string> caller_files;
  std::vector<std::string> parent_files;
  std::vector<std::string> policy_files;
  std::int64_t preview_rows = TrialOptions().preview_rows;
  bool strict = false;
};

void print_caller_outcome(const std::string& file, const Trial::Outcome& outcome) {
  const std::string label = one_line(fmt::format("{} ({}/{})", file, outcome.caller.tenant, outcome.caller.id));
  if (!outcome.refusal.empty()) return print_line("\n{}: refused: {}", label, outcome.refusal);
  print_line("\n{}: {}", label, rows_text(outcome.rows));
  std::vector<std::string> columns;
  columns.reserve(outcome.columns.size());
  for (const auto& [column, treatment] : outcome.columns)
    columns.push_back(one_line(column.name) + (treatment.empty() ? "" : " (" + treatment + ")"));
  print_line("  columns: {}", fmt::join(columns, ", "));
  if (!outcome.shapes.empty()) print_line("  shapes: {}", fmt::join(outcome.shapes, ", "));
  if (!outcome.annotations.empty()) print_line("  guarantees not met: {}", fmt::join(outcome.annotations, ", "));
  std::cout << outcome.preview;
}

int run_check(const CheckArguments& arguments, const GlobalArguments& global) {
  const Engine engine(global.root, global.engine);
  std::vector<Caller> callers;
  std::ranges::transform(arguments.caller_files, std::back_inserter(callers), Caller::from_file);
  TrialOptions options{.preview_rows = arguments.preview_rows,
                       .preview_format = global.json ? Format::Json : Format::Table};
  std::ranges::transform(arguments.parent_files, std::back_inserter(options.parents), Document::from_file);
  std::ranges::transform(arguments.policy_files, std::back_inserter(options.policies), Document::from_file);
  const Input data = open_input(arguments.data);
  const Trial trial = engine.try_contract(Document::from_file(arguments.contract_file), data, callers, options);
  print_notes(data.notes());
  const Verdict& verdict = trial.verdict;
  const bool is_clean = trial.contract.warnings.empty() && trial.violations.empty() && verdict.row_count > 0;
  const int exit_code = verdict.valid && (is_clean || !arguments.strict) ? 0 : 1;
  if (global.json) {
    print_line("{}", to_json(trial));
    return exit_code;
  }
  for (const Diagnostic& warning : trial.contract.warnings) print_line("{}", warning.to_text());
  print_line("{} v{}: {}, {}", verdict.contract, trial.contract.version, rows_text(verdict.row_count),
             verdict.valid ? "valid" : fmt::format("NOT VALID ({})", fmt::join(verdict.breached, ", ")));
  for (const auto& [rule, count] : verdict.failures) {
    if (count > 0) print_line("  {}: {} fail{}", rule, rows_text(count), count == 1 ? "s" : "");
  }
  for (const auto& [rule, holds] : verdict.guarantees) {
    if (!holds) print_line("  {}: does not hold", rule);
  }
  for (const BoundCut& cut : verdict.bounds) print_line("  {}", to_text(cut));
  for (std::size_t i = 0; i < callers.size(); ++i) print_caller_outcome(arguments.caller_files[i], trial.callers[i]);
  print_notes(trial.notes);
  if (verdict.row_count == 0) print_note("the data has no rows, so no row rule was tried");
  if (!trial.violations.empty()) print_note("a write of this data would be refused, unless it is given --on-violation");
  return exit_code;
}

}  // namespace

void add_check_command(Command& program) {
  Command command = program.subcommand("check", "Try a contract on some data, and show what each caller would get");
  CheckArguments& arguments = command.runs(run_check);
  command.option("CONTRACT", arguments.contract_file, kContractFileHelp).required();
  command.repeated_option("--data", arguments.data.paths, kInputHelp).type_name("FILE").required();
  add_caller_files_option(command, arguments.caller_files);
  command.repeated_option("--parent", arguments.parent_files, "A contract that it inherits from; the root first")
      .type_name("FILE");
  command.repeated_option("--policy", arguments.policy_files, "A policy, in place of the registered one")
      .type_name("FILE");
  command.option("--rows", arguments.preview_rows, "How many rows to show for each caller (default: 10)")
      .in_range(0, 1'000'000);
  command.flag("--strict", arguments.strict, "Also exit with 1 for a warning, a row that would be dropped, or no rows");
  add_input_options(command, arguments.data, "--data");
  command.json_flag();
}

namespace {

struct PublishArguments {
  std::string name;
  std::vector<std::string> audiences;  // Each is a tenant, or a list of tenants with commas.
  bool revoke = false;
};

bool contains_text(const std::vector<std::string>& list, const std::string& text) {
  return std::ranges::count(list, text) > 0;
}

// Returns the distinct tenants that `--to` names. A stored tenant's name may itself hold a comma: revoking it covers
// the whole name, and also each part of it that has access.
std::vector<std::string> resolve_tenants(const PublishArguments& arguments,
                                         const std::vector<std::string>& shared_with) {
  std::vector<std::string> tenants;
  for (const std::string& text : arguments.audiences) {
    const bool revokes_stored_name = arguments.revoke && contains_text(shared_with, text);
    std::vector<std::string> names = revokes_stored_name ? split_on_commas(text) : parse_name_list("--to", text);
    if (revokes_stored_name) {
      names.insert(names.begin(), text);
      std::erase_if(names, [&](const std::string& name) { return !contains_text(shared_with, name); });
    }
    for (const std::string& tenant : names) {
      if (!contains_text(tenants, tenant)) tenants.push_back(tenant);
    }
  }
  return tenants;
}

int run_publish(const PublishArguments& arguments, const GlobalArguments& global) {
  Engine engine(global.root, global.engine);
  const std::string& name = arguments.name;
  const std::vector<std::string> shared_before = engine.audiences(name);
  Publication report{.contract = name};
  for (const std::string& tenant : resolve_tenants(arguments, shared_before)) {
    const Publication step = arguments.revoke ? engine.unpublish(name, tenant) : engine.publish(name, tenant);
    report.shared_with = step.shared_with;
    for (const std::string& note : step.notes) {
      if (!contains_text(report.notes, note)) report.notes.push_back(note);
    }
    if (global.json) continue;
    if (arguments.revoke && !contains_text(shared_before, tenant)) {
      print_line("{} was not shared with {}; it is shared with {}", name, tenant,
                 report.shared_with.empty() ? "nobody" : fmt::format("{}", fmt::join(report.shared_with, ", ")));
    } else {
      print_line("{} is {}shared with {}", name, arguments.revoke ? "no longer " : "", tenant);
    }
  }
  if (global.json) print_line("{}", to_json(report));
  print_notes(report.notes);
  if (arguments.revoke && contains_text(report.shared_with, "public"))
    print_note(fmt::format("`{}` is still shared with `public`, which is every tenant", name));
  return 0;
}

}  // namespace

void add_publish_command(Command& program) {
  Command command = program.subcommand("publish", "Let another tenant see a contract");
  PublishArguments& arguments = command.runs(run_publish);
  add_contract_name_and_json(command, arguments.name);
  command.repeated_option("--to", arguments.audiences, "Tenants, or `public` for all").type_name("TENANT,…").required();
  command.flag("--revoke", arguments.revoke, "Withdraw it instead");
}

namespace {

struct UnregisterArguments {
  std::string name;
  std::string version;  // Empty for all versions.
};

int run_unregister(const UnregisterArguments& arguments, const GlobalArguments& global) {
  Engine engine(global.root, global.engine);
  const Unregistration report = engine.unregister(arguments.name, arguments.version);
  print_report(
      report, global.json,
      fmt::format("unregistered {} (v{}); its data is kept", report.contract, fmt::join(report.versions, ", v")));
  if (report.served && !global.json) print_line("v{} is now served", report.served->contract.version);
  if (report.served) print_registration_notes(*report.served);
  if (!report.children.empty())
    print_note(fmt::format("its children still serve that data: {}", fmt::join(report.children, ", ")));
  return 0;
}

}  // namespace

void add_unregister_command(Command& program) {
  Command command = program.subcommand("unregister", "Remove a contract, and keep its data");
  UnregisterArguments& arguments = command.runs(run_unregister);
  add_contract_name_and_json(command, arguments.name);
  // An empty value, as from an unset shell variable, would remove every version.
  command.option("--version", arguments.version, "Only this version; the one before it is then served")
      .not_empty("this needs a version")
      .type_name("V");
}

namespace {

struct ShowArguments {
  std::string name;
  std::string version;  // Empty for the highest.
};

// The text form is the document under some comments, so that it can be saved and edited.
int run_show(const ShowArguments& arguments, const GlobalArguments& global) {
  const Engine engine(global.root, global.engine);
  const Definition definition = engine.show(arguments.name, arguments.version);
  if (global.json) {
    print_line("{}", to_json(definition));
    return 0;
  }
  print_line("# {}", contract_heading(definition.contract));
  print_line("# versions: {}", fmt::join(definition.versions, ", "));
  for (const Definition::Ancestor& ancestor : definition.ancestors)
    print_line("# inherits the rules of {}", ancestor.contract);
  for (const Column& column : definition.row_schema)
    print_line("# column {}", one_line(column.name + ": " + column.type));
  print_document(definition.document);
  return 0;
}

}  // namespace

void add_show_command(Command& program) {
  Command command = program.subcommand("show", "Print a registered contract and its row schema");
  ShowArguments& arguments = command.runs(run_show);
  add_contract_name_and_json(command, arguments.name);
  command.option("--version", arguments.version, "Default: the highest").type_name("V");
}

namespace {

std::string data_state_text(const Listing& listing) {
  if (listing.state == DataState::NoData) return "no data";
  if (!listing.written_at) {
    return fmt::format("{} ({})", listing.state == DataState::Stale ? "STALE" : "UNREADABLE", one_line(listing.cause));
  }
  const std::string rows =
      fmt::format("{} rows, {}", listing.row_count, validity_text(listing.breached, listing.broken_keys));
  return listing.breached.empty() ? fmt::format("{}, written {:%Y-%m-%d %H:%M}", rows, *listing.written_at) : rows;
}

int run_list(const GlobalArguments& global) {
  const Engine engine(global.root, global.engine);
  const std::vector<Listing> listings = engine.list();
  if (global.json) {
    print_line("{}", to_json(listings));
    return 0;
  }
  for (const Listing& listing : listings) {
    const std::string shared =
        listing.shared_with.empty() ? "" : fmt::format("  shared with {}", fmt::join(listing.shared_with, ", "));
    const std::string advice = listing.compaction.empty()
                                   ? ""
                                   : fmt::format("  (compact would help: {})", fmt::join(listing.compaction, "; "));
    print_line("{:<28} v{:<4} owner {:<10} {}{}", listing.name, listing.version, one_line(listing.owner.value_or("-")),
               data_state_text(listing), shared + one_line(advice));
    for (const std::string& note : listing.notes) print_note(one_line(listing.name + ": " + note));
  }
  return 0;
}

}  // namespace

void add_list_command(Command& program) {
  Command command = program.subcommand("list", "Show every contract and the state of its data");
  command.runs(run_list);
  command.json_flag();
}

}  // namespace stipule::cli
