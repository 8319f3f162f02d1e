// The commands for WebAssembly functions: `function register` and `function list`.
#include <stipule/engine.hpp>

#include "commands.hpp"
#include "name_lists.hpp"
#include "output.hpp"

namespace stipule::cli {
namespace {

struct FunctionRegisterArguments {
  std::string module_file;
  std::string manifest_file;
  std::string owner;
};

int run_function_register(const FunctionRegisterArguments& arguments, const GlobalArguments& global) {
  require_one_name("--owner", arguments.owner);
  Engine engine(global.root, global.engine);
  const FunctionInfo function = engine.register_function_file(
      arguments.module_file, Document::from_file(arguments.manifest_file), arguments.owner);
  print_report(function, global.json,
               fmt::format("registered {} v{} for {} ({})", function.name, function.version, function.owner,
                           short_hash(function.hash)));
  return 0;
}

void add_function_register_command(Command& parent) {
  Command command = parent.subcommand("register", "Check a function and store it in the workspace");
  FunctionRegisterArguments& arguments = command.runs(run_function_register);
  command.option("MODULE", arguments.module_file, "A .wasm or .wat file").required();
  command.option("--manifest", arguments.manifest_file, "Its name, version and signature, in YAML")
      .type_name("FILE")
      .required();
  command.option("--owner", arguments.owner, "Whose contracts may call it").type_name("TENANT").required();
  command.json_flag();
}

int run_function_list(const GlobalArguments& global) {
  const Engine engine(global.root, global.engine);
  const std::vector<FunctionInfo> functions = engine.functions();
  if (global.json) {
    print_line("{}", to_json(functions));
    return 0;
  }
  for (const FunctionInfo& function : functions) {
    print_line("{:<24} v{:<4} {}  owner {}  {}", function.name, function.version, one_line(function.signature),
               function.owner, short_hash(function.hash));
  }
  return 0;
}

void add_function_list_command(Command& parent) {
  Command command = parent.subcommand("list", "Show the registered functions");
  command.runs(run_function_list);
  command.json_flag();
}

}  // namespace

void add_function_command(Command& program) {
  Command parent = program.parent_command("function", "Work with WebAssembly functions");
  add_function_register_command(parent);
  add_function_list_command(parent);
}

}  // namespace stipule::cli
