// Reads the operating system's keyring, through the program that Python's `keyring` package installs.
#include <array>
#include <csignal>

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/network.hpp"
#include "base/strings.hpp"
#include "io/credentials/credentials.hpp"

namespace stipule::io {
namespace {

constexpr std::size_t kMaxPasswordBytes = std::size_t{64} << 10U;

// Returns nothing on a timeout, as when a locked keyring waits for a user who is not there.
std::optional<std::string> read_child_output(int pipe, std::chrono::milliseconds timeout) {
  std::string text;
  std::array<char, 4096> block{};
  pollfd watched{.fd = pipe, .events = POLLIN};
  while (text.size() < kMaxPasswordBytes && poll(&watched, 1, static_cast<int>(timeout.count())) > 0) {
    const ssize_t count = read(pipe, block.data(), block.size());
    if (count <= 0) return text;
    text.append(block.data(), static_cast<std::size_t>(count));
  }
  return std::nullopt;
}

}  // namespace

std::string ask_keyring_program(const std::string& service, const std::string& user) {
  const auto timeout = base::network_timeout();
  std::array<int, 2> pipe_ends{};
  if (user.starts_with('-') || pipe2(pipe_ends.data(), O_CLOEXEC) != 0) return "";
  std::array<std::string, 4> argv_text = {"keyring", "get", service, user};
  const std::array<char*, 5> argv = {argv_text[0].data(), argv_text[1].data(), argv_text[2].data(), argv_text[3].data(),
                                     nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe_ends[1], STDOUT_FILENO);
  for (const int unused : {STDIN_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&actions, unused, "/dev/null", O_RDWR, 0);
  pid_t child = 0;
  const bool has_started = posix_spawnp(&child, "keyring", &actions, nullptr, argv.data(), environ) == 0;
  posix_spawn_file_actions_destroy(&actions);
  close(pipe_ends[1]);
  const auto output = has_started ? read_child_output(pipe_ends[0], timeout) : std::nullopt;
  close(pipe_ends[0]);
  if (!has_started) return "";
  if (!output) kill(child, SIGKILL);
  int status = 0;
  waitpid(child, &status, 0);
  return output && status == 0 ? std::string(base::trim(*output)) : "";
}

}  // namespace stipule::io
