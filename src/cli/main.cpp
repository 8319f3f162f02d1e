// The `stipule` program: its list of commands, and how an error becomes a message and an exit code.
#include <algorithm>
#include <array>
#include <csignal>
#include <iostream>
#include <span>

#include <malloc.h>
#include <poll.h>
#include <stipule/engine.hpp>
#include <unistd.h>

#include "commands.hpp"
#include "interrupts.hpp"

namespace stipule::cli {
namespace {

struct CommandEntry {
  std::string_view name;
  void (*add)(Command& program);
};

// --help lists the commands in this order.
constexpr std::array kCommands = std::to_array<CommandEntry>({
    {"register", add_register_command}, {"compile", add_compile_command},
    {"publish", add_publish_command},   {"unregister", add_unregister_command},
    {"show", add_show_command},         {"list", add_list_command},
    {"policy", add_policy_command},     {"test", add_test_command},
    {"apply", add_apply_command},       {"write", add_write_command},
    {"validate", add_validate_command}, {"delete", add_delete_command},
    {"compact", add_compact_command},   {"vacuum", add_vacuum_command},
    {"history", add_history_command},   {"restore", add_restore_command},
    {"query", add_query_command},       {"describe", add_describe_command},
    {"audit", add_audit_command},       {"check", add_check_command},
    {"budget", add_budget_command},     {"function", add_function_command},
    {"key", add_key_command},           {"verify", add_verify_command},
    {"token", add_token_command},       {"serve", add_serve_command},
    {"mcp", add_mcp_command},           {"package", add_package_command},
    {"import", add_import_command},     {"export", add_export_command},
    {"diff", add_diff_command},
});

// Declaring every command takes a millisecond, so only those that the words may name are declared.
void add_commands(std::span<char* const> words, Command& program) {
  const auto is_given = [&](std::string_view word) { return std::ranges::find(words, word) != words.end(); };
  const bool needs_all =
      is_given("--help") || is_given("-h") || std::ranges::none_of(kCommands, is_given, &CommandEntry::name);
  for (const auto& [name, add] : kCommands) {
    if (needs_all || is_given(name)) add(program);
  }
}

// By default a thread's heap grows a few pages at a time, with a system call for each step.
void grow_heaps_in_large_steps() {
  constexpr int kStep = 16 << 20;
  mallopt(M_TOP_PAD, kStep);         // NOLINT(concurrency-mt-unsafe): there is one thread yet.
  mallopt(M_MMAP_THRESHOLD, kStep);  // NOLINT(concurrency-mt-unsafe): there is one thread yet.
}

}  // namespace
}  // namespace stipule::cli

namespace {

// A reader that closes the pipe early, as `head` does, is no error.
bool is_stdout_pipe_closed() {
  pollfd output{.fd = STDOUT_FILENO};
  return poll(&output, 1, 0) > 0 && (output.revents & (POLLERR | POLLHUP)) != 0;
}

int report_error(const stipule::Error& error, bool as_json) {
  stipule::cli::exit_if_signalled();
  if (!std::cout && is_stdout_pipe_closed()) return 0;
  if (as_json) std::cout << stipule::to_json(error) << '\n' << std::flush;
  std::cerr << (error.is_refusal() ? "refused: " : "error: ") << error.what() << '\n';
  return stipule::error_status(error.code()).exit_code;
}

}  // namespace

int main(int argc, char** argv) {
  // With these signals ignored, the write fails with an error instead, so the engine can audit the query and clean up.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  stipule::cli::grow_heaps_in_large_steps();
  const auto add_commands = std::bind_front(stipule::cli::add_commands, std::span(argv, argv + argc));
  stipule::cli::GlobalArguments global;
  try {
    const int code = stipule::cli::run_command_line(argc, argv, stipule::version(), add_commands, global);
    if (!std::cout.flush() && !is_stdout_pipe_closed())
      throw stipule::Error(stipule::ErrorCode::Io, "cannot write to standard output");
    stipule::cli::exit_if_signalled();
    return code;
  } catch (const stipule::Error& error) {
    return report_error(error, global.json);
  } catch (const std::exception& error) {
    return report_error({stipule::ErrorCode::Execution, error.what()}, global.json);
  }
}
