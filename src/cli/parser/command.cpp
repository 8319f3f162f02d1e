#include "command.hpp"

#include <algorithm>
#include <charconv>

#include <CLI/CLI.hpp>
#include <stipule/error.hpp>

namespace stipule::cli {

using CommandAction = std::function<int(const GlobalArguments&)>;

struct CommandRegistry {
  GlobalArguments& global;
  std::map<const CLI::App*, CommandAction> actions;
};

namespace {

template <class Value>
CommandOption add_repeated(CLI::App& app, const std::string& name, std::vector<Value>& target,
                           const std::string& help) {
  const auto append = [&target](const Value& value) { target.push_back(value); };
  return CommandOption(app.add_option_function<Value>(name, append, help)).repeatable();
}

void add_global_options(CLI::App& app, std::string_view version, GlobalArguments& global) {
  // After a command, `--version` could be meant as a contract's version, and printing the program's would look like
  // that command's success.
  const auto print_version = [&app, version] {
    if (!app.get_subcommands().empty()) reject_value("--version", "this command has no such flag");
    throw CLI::CallForVersion("stipule " + std::string(version), 0);
  };
  app.add_flag_callback("--version", print_version, "Print the program's version")->trigger_on_parse();
  app.add_option("--root", global.root, "The workspace (default: the current folder)")->type_name("DIR");
  app.add_option("--memory-limit", global.engine.memory_limit, "Such as 2GB (default: 80% of the machine's)")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->type_name("SIZE");
  app.add_option("--threads", global.engine.threads, "Default: one for each core")
      ->check(CLI::Range(1, 1024).description(""));
  IcebergOptions& iceberg = global.engine.iceberg;
  app.add_option("--catalog", iceberg.catalog, "Iceberg's REST or SQLite catalog (default: the one remembered)")
      ->type_name("URL_OR_FILE");
  const auto add_property = [&iceberg](const std::string& setting) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos) reject_value("--catalog-property", "this needs NAME=VALUE");
    const std::string name = setting.substr(0, equals);
    if (name == "token" || name == "credential")
      reject_value("--catalog-property",
                   "other users can see a command line; put a secret in a STIPULE_CRED_ variable");
    iceberg.catalog_properties[name] = setting.substr(equals + 1);
  };
  app.add_option_function<std::string>("--catalog-property", add_property,
                                       "A setting of a REST catalog; may be repeated")
      ->trigger_on_parse()
      ->type_name("NAME=VALUE");
  app.add_option("--catalog-name", iceberg.catalog_name, "Default: default")->type_name("NAME");
  app.add_option("--warehouse", iceberg.warehouse, "Where new Iceberg tables go (default: warehouse)")
      ->type_name("DIR_OR_URL");
}

// Follows the parsed subcommands down to the one that has an action.
const CommandAction& selected_action(const CLI::App& program, const CommandRegistry& registry) {
  const CLI::App* command = &program;
  while (!registry.actions.contains(command)) {
    if (command->get_subcommands().empty()) throw CLI::RequiredError("A command");
    command = command->get_subcommands()[0];
  }
  return registry.actions.at(command);
}

}  // namespace

CommandOption& CommandOption::type_name(const std::string& name) {
  option_->type_name(name);
  return *this;
}

CommandOption& CommandOption::required() {
  option_->required();
  return *this;
}

CommandOption& CommandOption::excludes(const std::string& flag) {
  option_->excludes(flag);
  return *this;
}

CommandOption& CommandOption::needs(const std::string& flag) {
  option_->needs(flag);
  return *this;
}

CommandOption& CommandOption::comma_separated() {
  option_->delimiter(',');
  return *this;
}

CommandOption& CommandOption::value_count(int count) {
  option_->expected(count);
  return *this;
}

CommandOption& CommandOption::repeatable() {
  option_->trigger_on_parse();
  return *this;
}

CommandOption& CommandOption::one_of(const std::vector<std::string>& choices) {
  option_->check(CLI::IsMember(choices));
  return *this;
}

CommandOption& CommandOption::in_range(int minimum, int maximum) {
  option_->check(CLI::Range(minimum, maximum).description(""));
  return *this;
}

CommandOption& CommandOption::in_range(double minimum, double maximum) {
  option_->check(CLI::Range(minimum, maximum).description(""));
  return *this;
}

CommandOption& CommandOption::not_empty(const std::string& message) {
  option_->check([message](const std::string& text) { return text.empty() ? message : std::string(); });
  return *this;
}

Command Command::subcommand(const std::string& name, const std::string& help) {
  return {*app_->add_subcommand(name, help), *registry_};
}

Command Command::parent_command(const std::string& name, const std::string& help) {
  return {*app_->add_subcommand(name, help)->require_subcommand(1), *registry_};
}

Command Command::option_group(const std::string& title) { return {*app_->add_option_group(title), *registry_}; }

void Command::require_one_option() { app_->require_option(1); }

void Command::footer(const std::string& text) { app_->footer(text); }

void Command::runs(CommandAction run) { registry_->actions[app_] = std::move(run); }

CommandOption Command::option(const std::string& name, std::string& target, const std::string& help) {
  return CommandOption(app_->add_option(name, target, help));
}

// CLI11's own conversion would read `[a,b]` as two values, and an empty value as none.
CommandOption Command::option(const std::string& name, std::optional<std::string>& target, const std::string& help) {
  return text_callback(name, [&target](const std::string& text) { target = text; }, help);
}

CommandOption Command::option(const std::string& name, std::filesystem::path& target, const std::string& help) {
  return CommandOption(app_->add_option(name, target, help));
}

CommandOption Command::option(const std::string& name, int& target, const std::string& help) {
  return CommandOption(app_->add_option(name, target, help));
}

CommandOption Command::option(const std::string& name, std::int64_t& target, const std::string& help) {
  return CommandOption(app_->add_option(name, target, help));
}

CommandOption Command::option(const std::string& name, double& target, const std::string& help) {
  return CommandOption(app_->add_option(name, target, help));
}

CommandOption Command::option(const std::string& name, std::optional<double>& target, const std::string& help) {
  return CommandOption(app_->add_option(name, target, help));
}

CommandOption Command::list_option(const std::string& name, std::vector<std::string>& target, const std::string& help) {
  return CommandOption(app_->add_option(name, target, help));
}

CommandOption Command::list_option(const std::string& name, std::vector<double>& target, const std::string& help) {
  return CommandOption(app_->add_option(name, target, help));
}

CommandOption Command::repeated_option(const std::string& name, std::vector<std::string>& target,
                                       const std::string& help) {
  return add_repeated(*app_, name, target, help);
}

CommandOption Command::repeated_option(const std::string& name,
                                       std::vector<std::pair<std::string, std::string>>& target,
                                       const std::string& help) {
  return add_repeated(*app_, name, target, help);
}

CommandOption Command::text_callback(const std::string& name, const std::function<void(const std::string&)>& callback,
                                     const std::string& help) {
  return CommandOption(app_->add_option_function<std::string>(name, callback, help));
}

CommandOption Command::number_callback(const std::string& name, const std::function<void(const double&)>& callback,
                                       const std::string& help) {
  return CommandOption(app_->add_option_function<double>(name, callback, help));
}

CommandOption Command::flag(const std::string& name, bool& target, const std::string& help) {
  return CommandOption(app_->add_flag(name, target, help));
}

CommandOption Command::flag(const std::string& name, std::optional<bool>& target, const std::string& help) {
  return CommandOption(app_->add_flag(name, target, help));
}

CommandOption Command::flag_callback(const std::string& name, std::function<void()> callback, const std::string& help) {
  return CommandOption(app_->add_flag_callback(name, std::move(callback), help));
}

CommandOption Command::json_flag(const std::string& help) { return flag("--json", registry_->global.json, help); }

void reject_value(const std::string& flag, const std::string& reason) { throw CLI::ValidationError(flag, reason); }

std::int64_t parse_decimal(const std::string& flag, const std::string& text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end != '\0') reject_value(flag, "this must be a whole number");
  return number;
}

int run_command_line(int argc, const char* const* argv, std::string_view version,
                     const std::function<void(Command& program)>& add_commands, GlobalArguments& global) {
  CommandRegistry registry{global};
  CLI::App app("Holds data to its contract: checks rows on the way in, and enforces who sees what.", "stipule");
  // Commands inherit `fallthrough`, so the global options may also follow a command's name.
  app.fallthrough()->require_subcommand(0, 1);
  add_global_options(app, version, global);
  Command program(app, registry);
  add_commands(program);

  CommandAction action;
  try {
    app.parse(argc, argv);
    action = selected_action(app, registry);
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return 0;
  } catch (const CLI::ParseError& error) {
    // The parse may have stopped before it reached `--json`.
    global.json = std::ranges::count(argv, argv + argc, std::string_view("--json")) > 0;
    throw Error(ErrorCode::InvalidRequest,
                std::string(error.what()) + "\nRun with --help to see the commands and their options.");
  }
  return action(global);
}

}  // namespace stipule::cli
