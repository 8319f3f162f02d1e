#include <csignal>
#include <iostream>

#include <poll.h>
#include <unistd.h>

#include "commands.hpp"
#include "output.hpp"

namespace {

bool reader_has_left() {
  pollfd output{.fd = STDOUT_FILENO};
  return poll(&output, 1, 0) > 0 && (output.revents & (POLLERR | POLLHUP)) != 0;
}

int report(const stipule::Error& error, const stipule::cli::Arguments& arguments) {
  if (!std::cout && reader_has_left()) return 0;
  if (arguments.json) std::cout << stipule::to_json(error) << '\n' << std::flush;
  std::cerr << (error.is_refusal() ? "refused: " : "error: ") << error.what() << '\n';
  return error.is_refusal() ? 1 : 2;
}

}  // namespace

int main(int argc, char** argv) {
  // As errors of a write, these let the engine audit the query and clean up.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  stipule::cli::Arguments arguments;
  try {
    arguments = stipule::cli::parse_arguments(argc, argv);
    if (!arguments.misuse.empty()) throw stipule::Error(stipule::ErrorKind::Invalid, arguments.misuse);
    stipule::cli::check_output_names(arguments);
    const int code = arguments.command.empty() ? 0 : stipule::cli::run_command(arguments);
    if (!std::cout.flush() && !reader_has_left())
      throw stipule::Error(stipule::ErrorKind::Io, "cannot write to standard output");
    return code;
  } catch (const stipule::Error& error) {
    return report(error, arguments);
  } catch (const std::exception& error) {
    return report({stipule::ErrorKind::Execution, error.what()}, arguments);
  }
}
