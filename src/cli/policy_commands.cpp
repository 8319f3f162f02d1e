// The commands on registered policies: `policy list`, `policy show` and `policy unregister`.
#include <fmt/ranges.h>
#include <stipule/engine.hpp>

#include "commands.hpp"
#include "output.hpp"

namespace stipule::cli {
namespace {

struct PolicyArguments {
  std::string name;
  std::string owner;
};

int run_policy_list(const GlobalArguments& global) {
  const std::vector<PolicyInfo> policies = Engine(global.root, global.engine).policies();
  if (global.json) {
    print_line("{}", to_json(policies));
    return 0;
  }
  for (const PolicyInfo& policy : policies)
    print_line("{}; tags {}", policy_summary(policy), fmt::join(policy.tags, ", "));
  return 0;
}

int run_policy_show(const PolicyArguments& arguments, const GlobalArguments& global) {
  const PolicyInfo policy = Engine(global.root, global.engine).policy(arguments.name, arguments.owner);
  if (global.json) {
    print_line("{}", to_json(policy));
  } else {
    print_line("# {}", policy_summary(policy));
    print_document(policy.document);
  }
  return 0;
}

int run_policy_unregister(const PolicyArguments& arguments, const GlobalArguments& global) {
  const PolicyInfo policy = Engine(global.root, global.engine).unregister_policy(arguments.name, arguments.owner);
  print_report(policy, global.json, "unregistered the policy " + policy_summary(policy));
  print_widening_notes(policy.widened);
  return 0;
}

void add_policy_arguments(Command command, int (*run)(const PolicyArguments&, const GlobalArguments&)) {
  PolicyArguments& arguments = command.runs(run);
  command.option("NAME", arguments.name, "The policy").required();
  command.option("--owner", arguments.owner, "Whose it is, if several owners have one of this name")
      .type_name("TENANT");
  command.json_flag();
}

}  // namespace

void add_policy_command(Command& program) {
  Command parent = program.parent_command("policy", "Work with the policies that `register` has stored");
  Command list = parent.subcommand("list", "Show each policy, and the contracts that it applies to");
  list.runs(run_policy_list);
  list.json_flag();
  add_policy_arguments(parent.subcommand("show", "Print a registered policy"), run_policy_show);
  add_policy_arguments(parent.subcommand("unregister", "Remove a policy that no tag needs"), run_policy_unregister);
}

}  // namespace stipule::cli
