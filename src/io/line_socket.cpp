#include "io/line_socket.hpp"

#include <array>
#include <memory>
#include <system_error>

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/fail.hpp"
#include "base/strings.hpp"

namespace stipule::io {
namespace {

using SocketClock = std::chrono::steady_clock;

class LineSocket {
 public:
  LineSocket(std::string address, std::chrono::milliseconds timeout)
      : address_(std::move(address)), timeout_(timeout) {}
  LineSocket(const LineSocket&) = delete;
  LineSocket& operator=(const LineSocket&) = delete;
  ~LineSocket() { close(); }

  void connect() {
    std::string_view endpoint = address_;
    const bool is_path =
        endpoint.starts_with("unix:") || base::contains(endpoint, '/') || !base::contains(endpoint, ':');
    if (endpoint.starts_with("unix:")) endpoint.remove_prefix(5);
    if (const int code = is_path ? connect_to_path(endpoint) : connect_to_host(endpoint); code != 0)
      fail_with(std::generic_category().message(code));
  }

  void send(std::string_view bytes) {
    while (!bytes.empty())
      bytes.remove_prefix(
          when_ready(POLLOUT, [&] { return ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }));
  }

  std::string receive_line(std::size_t max_bytes) {
    std::string line;
    std::array<char, 16384> block{};
    while (true) {
      const std::string_view received(
          block.data(), when_ready(POLLIN, [&] { return ::recv(socket_, block.data(), block.size(), 0); }));
      if (received.empty()) fail_with("it hung up before the end of a line");
      line += received.substr(0, received.find('\n'));
      if (line.size() > max_bytes) fail_with(fmt::format("its answer is longer than {} bytes", max_bytes));
      if (base::contains(received, '\n')) return line;
    }
  }

 private:
  [[noreturn]] void fail_with(const std::string& cause) const {
    fail(ErrorCode::Io, "`{}`: {}", base::printable(address_), cause);
  }

  void close() {
    if (socket_ >= 0) ::close(std::exchange(socket_, -1));
  }

  void wait_for(short event) const {
    pollfd watched{.fd = socket_, .events = event};
    do {
      const auto remaining = std::chrono::ceil<std::chrono::milliseconds>(started_ + timeout_ - SocketClock::now());
      if (remaining.count() <= 0)
        fail_with(fmt::format("no answer within {} s", std::chrono::duration<double>(timeout_).count()));
      if (::poll(&watched, 1, static_cast<int>(std::min<std::int64_t>(remaining.count(), 1000))) > 0) return;
    } while (true);
  }

  template <class Call>
  std::size_t when_ready(short event, const Call& call) const {
    while (true) {
      wait_for(event);
      if (const ssize_t transferred = call(); transferred >= 0) return static_cast<std::size_t>(transferred);
      if (errno != EAGAIN && errno != EINTR) fail_with(std::generic_category().message(errno));
    }
  }

  // The `connect_to` functions return an errno, or 0.
  int connect_to(const sockaddr* peer, socklen_t size) {
    close();
    socket_ = ::socket(peer->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (socket_ < 0) return errno;
    if (::connect(socket_, peer, size) == 0) return 0;
    if (errno != EINPROGRESS) return errno;
    wait_for(POLLOUT);
    int code = 0;
    socklen_t length = sizeof code;
    return ::getsockopt(socket_, SOL_SOCKET, SO_ERROR, &code, &length) == 0 ? code : errno;
  }

  int connect_to_path(std::string_view path) {
    sockaddr_un peer{.sun_family = AF_UNIX};
    if (path.size() >= sizeof peer.sun_path) return ENAMETOOLONG;
    std::ranges::copy(path, std::begin(peer.sun_path));
    // A Unix socket whose backlog is full fails at once, where TCP would make the caller wait.
    while (true) {
      const int code = connect_to(reinterpret_cast<const sockaddr*>(&peer), sizeof peer);
      if (code != EAGAIN || SocketClock::now() > started_ + timeout_) return code;
      ::poll(nullptr, 0, 10);
    }
  }

  int connect_to_host(std::string_view endpoint) {
    std::string host(endpoint.substr(0, endpoint.rfind(':')));
    std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
    const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    const int status =
        ::getaddrinfo(host.c_str(), std::string(endpoint.substr(endpoint.rfind(':') + 1)).c_str(), &hints, &found);
    if (status != 0) fail_with(::gai_strerror(status));
    const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(found, ::freeaddrinfo);
    int code = ENOENT;
    for (; found != nullptr && code != 0; found = found->ai_next) code = connect_to(found->ai_addr, found->ai_addrlen);
    return code;
  }

  std::string address_;
  std::chrono::milliseconds timeout_;
  SocketClock::time_point started_ = SocketClock::now();
  int socket_ = -1;
};

}  // namespace

std::string exchange_line(const std::string& address, const std::string& line, std::size_t max_response_bytes,
                          std::chrono::milliseconds timeout) {
  LineSocket socket(address, timeout);
  socket.connect();
  socket.send(line + "\n");
  return socket.receive_line(max_response_bytes);
}

}  // namespace stipule::io
