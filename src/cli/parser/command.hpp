// Declares commands and their options, and parses the command line. CLI11 does the work. It is slow to compile, so only
// command.cpp includes it, and that file has this folder to itself so that no unity build joins it to a command.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <stipule/options.hpp>

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace stipule::cli {

// The arguments that every command is given beside its own.
struct GlobalArguments {
  std::string root = ".";
  EngineOptions engine;
  bool json = false;  // Each command declares `--json` itself. It is kept here because it also applies to errors.
};

// A handle to a declared option or positional argument, which adds rules to it.
class CommandOption {
 public:
  explicit CommandOption(CLI::Option* option) : option_(option) {}

  // Sets the placeholder for the value in --help, such as FILE.
  CommandOption& type_name(const std::string& name);
  CommandOption& required();
  // `flag` must already be declared, in the same command or group.
  CommandOption& excludes(const std::string& flag);
  CommandOption& needs(const std::string& flag);
  CommandOption& comma_separated();
  CommandOption& value_count(int count);
  // Lets the option be repeated: its callback runs once for each occurrence, in order.
  CommandOption& repeatable();
  CommandOption& one_of(const std::vector<std::string>& choices);
  CommandOption& in_range(int minimum, int maximum);
  CommandOption& in_range(double minimum, double maximum);
  CommandOption& not_empty(const std::string& message);

 private:
  CLI::Option* option_;
};

struct CommandRegistry;

// A handle to the program, one of its commands, or a group of a command's options. --help lists options and subcommands
// in the order in which they are declared. A name with no leading dash declares a positional argument.
// Every `target` must outlive the parse, as the members of what `runs` returns do.
class Command {
 public:
  Command(CLI::App& app, CommandRegistry& registry) : app_(&app), registry_(&registry) {}

  Command subcommand(const std::string& name, const std::string& help);
  // Declares a command that only holds subcommands, of which the user must name exactly one.
  Command parent_command(const std::string& name, const std::string& help);
  Command option_group(const std::string& title);
  void require_one_option();
  void footer(const std::string& text);

  // Sets the function that runs this command and returns its exit code. Returns the arguments that the function will be
  // given, for the options to fill.
  template <class Arguments>
  Arguments& runs(int (*run)(const Arguments&, const GlobalArguments&)) {
    const auto arguments = std::make_shared<Arguments>();
    runs([run, arguments](const GlobalArguments& global) { return run(*arguments, global); });
    return *arguments;
  }
  void runs(std::function<int(const GlobalArguments&)> run);

  CommandOption option(const std::string& name, std::string& target, const std::string& help);
  CommandOption option(const std::string& name, std::optional<std::string>& target, const std::string& help);
  CommandOption option(const std::string& name, std::filesystem::path& target, const std::string& help);
  CommandOption option(const std::string& name, int& target, const std::string& help);
  CommandOption option(const std::string& name, std::int64_t& target, const std::string& help);
  CommandOption option(const std::string& name, double& target, const std::string& help);
  CommandOption option(const std::string& name, std::optional<double>& target, const std::string& help);

  // Declares an option that takes several values after one flag.
  CommandOption list_option(const std::string& name, std::vector<std::string>& target, const std::string& help);
  CommandOption list_option(const std::string& name, std::vector<double>& target, const std::string& help);

  // Declares an option that takes one value, or one pair, each time that its flag is given.
  CommandOption repeated_option(const std::string& name, std::vector<std::string>& target, const std::string& help);
  CommandOption repeated_option(const std::string& name, std::vector<std::pair<std::string, std::string>>& target,
                                const std::string& help);

  // Declares an option whose value goes to a callback, which may call `reject_value`.
  CommandOption text_callback(const std::string& name, const std::function<void(const std::string&)>& callback,
                              const std::string& help);
  CommandOption repeated_callback(const std::string& name, const std::function<void(const std::string&)>& callback,
                                  const std::string& help) {
    return text_callback(name, callback, help).repeatable();
  }
  CommandOption number_callback(const std::string& name, const std::function<void(const double&)>& callback,
                                const std::string& help);

  template <class Target, class Enum = Target>
  void choice_option(const std::string& name, Target& target, const std::map<std::string, Enum>& choices,
                     const std::string& help) {
    std::vector<std::string> keywords;
    keywords.reserve(choices.size());
    for (const auto& choice : choices) keywords.push_back(choice.first);
    const auto choose = [&target, choices](const std::string& keyword) { target = choices.at(keyword); };
    text_callback(name, choose, help).one_of(keywords).type_name("");
  }

  CommandOption flag(const std::string& name, bool& target, const std::string& help);
  CommandOption flag(const std::string& name, std::optional<bool>& target, const std::string& help);
  CommandOption flag_callback(const std::string& name, std::function<void()> callback, const std::string& help);
  // Declares `--json`, which sets GlobalArguments::json.
  CommandOption json_flag(const std::string& help = "Print JSON instead of text");

 private:
  CLI::App* app_;
  CommandRegistry* registry_;
};

// Ends the parse with a usage error about `flag`. Only an option's callback may call this, or `parse_decimal`.
[[noreturn]] void reject_value(const std::string& flag, const std::string& reason);
// Parses an integer in base 10. CLI11's own conversion would read `010` as octal.
std::int64_t parse_decimal(const std::string& flag, const std::string& text);

// Parses `argv` against the commands that `add_commands` declares, and runs the one that it names. Returns that
// command's exit code, or 0 after --help or --version. `global.json` is set even if the parse throws.
int run_command_line(int argc, const char* const* argv, std::string_view version,
                     const std::function<void(Command& program)>& add_commands, GlobalArguments& global);

}  // namespace stipule::cli
