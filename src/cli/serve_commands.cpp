// The commands for serving: token, which manages access tokens, and serve and mcp, which start the Python server.
#include <algorithm>
#include <cstdlib>

#include <fmt/chrono.h>
#include <stipule/serve.hpp>
#include <unistd.h>

#include "commands.hpp"
#include "name_lists.hpp"
#include "output.hpp"
#include "shared_arguments.hpp"
#include "times.hpp"

namespace stipule::cli {
namespace {

struct TokenCreateArguments {
  CallerArguments caller;
  std::optional<std::string> expires;
  bool may_write = false;
};

int run_token_create(const TokenCreateArguments& arguments, const GlobalArguments& global) {
  require_one_name("--tenant", arguments.caller.tenant.value_or(""));
  Gateway gateway(global.root);
  const Caller caller = load_caller(arguments.caller);
  if (caller.tenant.empty()) throw_usage_error("a token needs `--tenant`");
  const auto expiry = arguments.expires
                          ? std::optional(parse_time_or_span("--expires", *arguments.expires, SpanDirection::FromNow))
                          : std::nullopt;
  const NewToken token = gateway.create_token(caller, arguments.may_write, expiry);
  print_line("{}", token.secret);
  print_note(fmt::format("this is token {}; it cannot be shown again", token.info.grant.token_id));
  return 0;
}

void add_token_create_command(Command& parent) {
  Command command = parent.subcommand("create", "Make a token for a caller, and print it once");
  TokenCreateArguments& arguments = command.runs(run_token_create);
  add_caller_options(command, arguments.caller);
  command.option("--expires", arguments.expires, "An RFC 3339 time, or a span such as 12h or 90d").type_name("WHEN");
  command.flag("--write", arguments.may_write, "It may also ingest rows into its tenant's contracts");
}

std::string token_state_text(const TokenInfo& token) {
  if (token.revoked_at) return "revoked";
  if (!token.expires_at) return "no expiry";
  return fmt::format("{} {:%FT%TZ}", *token.expires_at <= current_time() ? "expired" : "expires",
                     std::chrono::floor<std::chrono::seconds>(*token.expires_at));
}

void print_tokens(const std::vector<TokenInfo>& tokens, bool as_json) {
  if (as_json) return print_line("{}", to_json(tokens));
  for (const TokenInfo& token : tokens) {
    const Caller& caller = token.grant.caller;
    print_line("{}  {:<28} {:<10} {}", token.grant.token_id, one_line(caller.tenant + "/" + caller.id),
               token.grant.may_write ? "read,write" : "read", token_state_text(token));
  }
}

int run_token_list(const GlobalArguments& global) {
  const Gateway gateway(global.root);
  print_tokens(gateway.tokens(), global.json);
  return 0;
}

void add_token_list_command(Command& parent) {
  Command command = parent.subcommand("list", "Show the tokens, but not their secrets");
  command.runs(run_token_list);
  command.json_flag();
}

struct TokenRevokeArguments {
  std::string id_or_secret;
};

int run_token_revoke(const TokenRevokeArguments& arguments, const GlobalArguments& global) {
  Gateway gateway(global.root);
  const RevokedToken revoked = gateway.revoke_token(arguments.id_or_secret);
  print_notes(revoked.notes);
  print_tokens({static_cast<const TokenInfo&>(revoked)}, global.json);
  return 0;
}

void add_token_revoke_command(Command& parent) {
  Command command = parent.subcommand("revoke", "End a token at once");
  TokenRevokeArguments& arguments = command.runs(run_token_revoke);
  command.option("ID", arguments.id_or_secret, "Its id, or the token itself").required();
  command.json_flag();
}

}  // namespace

void add_token_command(Command& program) {
  Command parent = program.parent_command("token", "Work with the tokens that a server takes");
  add_token_create_command(parent);
  add_token_list_command(parent);
  add_token_revoke_command(parent);
}

namespace {

// Replaces this process with the Python server. `mode` is `serve` or `mcp`, and each setting is NAME=VALUE.
[[noreturn]] void exec_server(const std::string& mode, const std::vector<std::string>& settings,
                              const GlobalArguments& global) {
  // In a wheel, this program is inside the Python package. In a build folder, the package is in `python/`.
  const auto prefix = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  const bool is_in_wheel = std::filesystem::exists(prefix / "__init__.py");
  const char* interpreter = std::getenv("STIPULE_PYTHON");  // NOLINT(concurrency-mt-unsafe): there is one thread.
  std::vector<std::string> command_line = {
      interpreter == nullptr ? "python3" : interpreter,
      "-P",
      "-c",
      "import sys; sys.path.append(sys.argv[1]); from stipule._serve import main; main(sys.argv[2:])",
      (is_in_wheel ? prefix.parent_path() : prefix / "python").string(),
      mode,
      "root=" + global.root,
      fmt::format("memory_limit={}", global.engine.memory_limit),
      fmt::format("threads={}", global.engine.threads)};
  command_line.insert(command_line.end(), settings.begin(), settings.end());
  const IcebergOptions& iceberg = global.engine.iceberg;
  constexpr const char* kProperties = "STIPULE_ICEBERG_CATALOG_PROPERTIES";
  const char* inherited = std::getenv(kProperties);  // NOLINT(concurrency-mt-unsafe): there is one thread.
  std::string properties = inherited == nullptr ? "" : inherited;
  for (const auto& [name, value] : iceberg.catalog_properties) properties += fmt::format(";{}={}", name, value);
  for (const auto& [variable, value] :
       {std::pair("STIPULE_ICEBERG_CATALOG", iceberg.catalog.string()), std::pair(kProperties, properties),
        std::pair("STIPULE_ICEBERG_CATALOG_NAME", iceberg.catalog_name),
        std::pair("STIPULE_ICEBERG_WAREHOUSE", iceberg.warehouse)}) {
    if (!value.empty()) setenv(variable, value.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): there is one thread.
  }
  std::vector<char*> argv(command_line.size() + 1);
  std::ranges::transform(command_line, argv.begin(), [](std::string& argument) { return argument.data(); });
  execvp(argv[0], argv.data());
  throw Error(
      ErrorCode::Io,
      fmt::format("the servers need Python, and `{}` cannot be run; name another in STIPULE_PYTHON", command_line[0]));
}

struct ServeArguments {
  std::vector<std::string> settings;  // Each is NAME=VALUE. The server checks them.
};

int run_serve(const ServeArguments& arguments, const GlobalArguments& global) {
  exec_server("serve", arguments.settings, global);
}

}  // namespace

void add_serve_command(Command& program) {
  Command command =
      program.subcommand("serve", "Serve the workspace over HTTP, MCP, Flight SQL and PostgreSQL's protocol");
  std::vector<std::string>& settings = command.runs(run_serve).settings;
  const auto add_setting = [&](const std::string& flag, const std::string& type, const std::string& help) {
    const auto append = [&settings, flag](const std::string& value) {
      settings.push_back(flag.substr(2) + "=" + value);
    };
    command.text_callback(flag, append, help).type_name(type);
  };
  add_setting("--bind", "ADDRESS", "Default: 127.0.0.1");
  add_setting("--port", "N", "For HTTP (default: 8000); 0 takes a free one");
  add_setting("--flight-port", "N", "Also serve Flight SQL, on this port");
  add_setting("--pg-port", "N", "Also serve PostgreSQL's protocol, read only, on this port");
  add_setting("--config", "FILE", "Settings, packages and limits, in YAML or JSON; flags override it");
  add_setting("--tls-cert", "FILE", "A certificate chain in PEM, for every port");
  add_setting("--tls-key", "FILE", "Its private key");
  command.flag_callback(
      "--trust-caller-header", [&settings] { settings.emplace_back("trust-caller-header=true"); },
      "Flight believes `x-peql-caller`, from whoever can connect");
}

namespace {

struct McpArguments {
  std::vector<std::string> folders;
  CallerArguments caller;
};

int run_mcp(const McpArguments& arguments, const GlobalArguments& global) {
  std::vector<std::string> settings = {"caller=" + to_json(load_caller(arguments.caller))};
  for (const std::string& folder : arguments.folders) settings.push_back("folder=" + folder);
  exec_server("mcp", settings, global);
}

}  // namespace

void add_mcp_command(Command& program) {
  Command command = program.subcommand("mcp", "Serve MCP on standard input and output, as one caller");
  McpArguments& arguments = command.runs(run_mcp);
  command.list_option("FOLDER", arguments.folders, "The folders in which its package tools may read");
  add_caller_options(command, arguments.caller);
}

}  // namespace stipule::cli
