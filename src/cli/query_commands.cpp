// The commands that read through a caller's view: query and describe.
#include <algorithm>

#include "commands.hpp"
#include "interrupts.hpp"
#include "output.hpp"
#include "progress_bar.hpp"
#include "shared_arguments.hpp"

namespace stipule::cli {
namespace {

struct QueryArguments {
  std::string sql;
  CallerArguments caller;
  ResultArguments result;
  QueryOptions options;
  bool explain = false;
  bool cost = false;
  bool sign = false;
  std::optional<std::string> signer_address;
  std::string signature_file;
};

void print_cost(const QueryPlan& plan, bool as_json) {
  if (as_json) return print_line("{}", cost_json(plan));
  if (plan.charges.empty()) print_line("this query spends no privacy budget");
  for (const auto& [budget, epsilon] : plan.charges) {
    const bool has_delta = plan.delta_charges.contains(budget);
    print_line(
        "budget {}: costs {}, and would leave {}", budget,
        loss_text(epsilon, has_delta ? std::optional(plan.delta_charges.at(budget)) : std::nullopt),
        loss_text(plan.budgets.at(budget), has_delta ? std::optional(plan.delta_budgets.at(budget)) : std::nullopt));
  }
  for (const NoiseInterval& interval : plan.noise) print_line("  {}", to_text(interval));
}

int run_query(const QueryArguments& arguments, const GlobalArguments& global) {
  Engine engine(global.root, global.engine);
  const Caller caller = load_caller(arguments.caller);
  QueryOptions options = interruptible(arguments.options, global.json);
  if (arguments.explain) {
    std::cout << engine.explain(arguments.sql, caller, options);
    return 0;
  }
  if (arguments.cost) {
    print_cost(engine.check(arguments.sql, caller, options), global.json);
    return 0;
  }
  const Format format = choose_result_format(arguments.result, global.json);
  ProgressBar progress("querying");

  options.control.progress = progress.callback();
  if (arguments.sign) options.signer = engine.signer();
  if (arguments.signer_address) options.signer = socket_signer(*arguments.signer_address);
  const bool saves_signature = !arguments.signature_file.empty();
  if (!options.signer && saves_signature) throw_usage_error("--signature needs --sign or --signer");
  if (!arguments.result.out.empty() && saves_signature &&
      std::filesystem::weakly_canonical(arguments.result.out) ==
          std::filesystem::weakly_canonical(arguments.signature_file))
    throw_usage_error("--signature would overwrite the result");
  options.signed_format = format;
  const Query query = engine.query(arguments.sql, caller, options);
  if (saves_signature) query.save_signature(arguments.signature_file);
  write_result(query.rows(), format, arguments.result, progress);
  if (options.envelope || (options.signer && !saves_signature)) {
    std::cerr << to_json(query.envelope()) << '\n';
  } else {
    std::ranges::for_each(query.contracts(), print_resolution_notes);
    for (const NoiseInterval& interval : query.noise()) print_note(to_text(interval));
  }
  return 0;
}

}  // namespace

void add_query_command(Command& program) {
  Command command = program.subcommand("query", "Run one SQL query as a caller");
  QueryArguments& arguments = command.runs(run_query);
  QueryOptions& options = arguments.options;
  command.option("SQL", arguments.sql, "The query; quote a contract's name: \"sales/orders\"").required();
  add_result_options(command, arguments.result);
  command.flag("--envelope", options.envelope, "Print how the query was answered to standard error");
  command.flag("--explain", arguments.explain, "Show the physical plan instead; for the operator only");
  command.flag("--cost", arguments.cost, "Show the privacy budget that it would spend, and its noise, instead")
      .excludes("--explain");
  add_on_read_violation_option(command, options.on_violation);
  command.flag_callback("--no-stored", [&options] { options.use_stored = false; }, "Evaluate every rule afresh");
  const auto add_snapshot = [&options](const std::string& text) {
    const std::size_t equals = text.rfind('=');
    if (equals == std::string::npos) reject_value("--as-of", "this must be NAME=COMMIT");
    if (!options.as_of.emplace(text.substr(0, equals), parse_decimal("--as-of", text.substr(equals + 1))).second)
      reject_value("--as-of", "a contract is named twice");
  };
  command.text_callback("--as-of", add_snapshot, "Read a table at a state that `history` lists")
      .type_name("NAME=COMMIT")
      .repeatable();
  add_timeout_option(command, options);
  add_sign_flag(command, arguments.sign);
  command.option("--signer", arguments.signer_address, "Have the signer at unix:PATH or HOST:PORT sign it")
      .type_name("ADDRESS")
      .excludes("--sign");
  command
      .option("--signature", arguments.signature_file, "Write the JWS here, in place of the envelope on standard error")
      .type_name("FILE");
  add_caller_options(command, arguments.caller);
}

namespace {

struct DescribeArguments {
  std::string name;
  CallerArguments caller;
};

int run_describe(const DescribeArguments& arguments, const GlobalArguments& global) {
  const Engine engine(global.root, global.engine);
  const Description description = engine.describe(arguments.name, load_caller(arguments.caller));
  if (global.json) {
    print_line("{}", to_json(description));
    return 0;
  }
  if (!description.description.empty()) print_line("# {}", one_line(description.description));
  for (const Column& column : description.columns) {
    const std::string mask = one_line(mask_note(description, column.name));
    print_line("{:<24} {}{}{}", one_line(column.name), one_line(column.arrow_type), mask.empty() ? "" : "  " + mask,
               column.description.empty() ? "" : "  # " + one_line(column.description));
  }
  for (const Description::Shape& shape : description.shapes)
    print_line("# {}", one_line(fmt::format("shape {}: {}", shape.id, shape.effect)));
  return 0;
}

}  // namespace

void add_describe_command(Command& program) {
  Command command =
      program.subcommand("describe", "Show the columns that a caller may query, with their masks and shapes");
  DescribeArguments& arguments = command.runs(run_describe);
  add_contract_name_and_json(command, arguments.name);
  add_caller_options(command, arguments.caller);
}

}  // namespace stipule::cli
