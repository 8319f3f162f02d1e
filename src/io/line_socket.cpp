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

using Clock = std::chrono::steady_clock;

class Exchange {
 public:
  Exchange(std::string address, std::chrono::milliseconds limit) : address_(std::move(address)), limit_(limit) {}
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() { close(); }

  void connect() {
    std::string_view place = address_;
    const bool is_path = place.starts_with("unix:") || base::contains(place, '/') || !base::contains(place, ':');
    if (place.starts_with("unix:")) place.remove_prefix(5);
    if (const int code = is_path ? connect_to_path(place) : connect_to_host(place); code != 0)
      fail_with(std::generic_category().message(code));
  }

  void send(std::string_view bytes) {
    while (!bytes.empty())
      bytes.remove_prefix(
          when_ready(POLLOUT, [&] { return ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }));
  }

  std::string receive_line(std::size_t longest) {
    std::string line;
    std::array<char, 16384> block{};
    while (true) {
      const std::string_view got(block.data(),
                                 when_ready(POLLIN, [&] { return ::recv(socket_, block.data(), block.size(), 0); }));
      if (got.empty()) fail_with("it hung up before the end of a line");
      line += got.substr(0, got.find('\n'));
      if (line.size() > longest) fail_with(fmt::format("its answer is longer than {} bytes", longest));
      if (base::contains(got, '\n')) return line;
    }
  }

 private:
  [[noreturn]] void fail_with(const std::string& cause) const {
    fail(ErrorKind::Io, "`{}`: {}", base::printable(address_), cause);
  }

  void close() {
    if (socket_ >= 0) ::close(std::exchange(socket_, -1));
  }

  void wait_for(short event) const {
    pollfd watched{.fd = socket_, .events = event};
    do {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(started_ + limit_ - Clock::now());
      if (left.count() <= 0)
        fail_with(fmt::format("no answer within {} s", std::chrono::duration<double>(limit_).count()));
      if (::poll(&watched, 1, static_cast<int>(std::min<std::int64_t>(left.count(), 1000))) > 0) return;
    } while (true);
  }

  template <class Call>
  std::size_t when_ready(short event, const Call& call) const {
    while (true) {
      wait_for(event);
      if (const ssize_t done = call(); done >= 0) return static_cast<std::size_t>(done);
      if (errno != EAGAIN && errno != EINTR) fail_with(std::generic_category().message(errno));
    }
  }

  // These give an errno, or 0.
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
    // A listener whose queue is full says so at once, where one on TCP makes the caller wait.
    while (true) {
      const int code = connect_to(reinterpret_cast<const sockaddr*>(&peer), sizeof peer);
      if (code != EAGAIN || Clock::now() > started_ + limit_) return code;
      ::poll(nullptr, 0, 10);
    }
  }

  int connect_to_host(std::string_view place) {
    std::string host(place.substr(0, place.rfind(':')));
    std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
    const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    const int fault =
        ::getaddrinfo(host.c_str(), std::string(place.substr(place.rfind(':') + 1)).c_str(), &wanted, &found);
    if (fault != 0) fail_with(::gai_strerror(fault));
    const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(found, ::freeaddrinfo);
    int code = ENOENT;
    for (; found != nullptr && code != 0; found = found->ai_next) code = connect_to(found->ai_addr, found->ai_addrlen);
    return code;
  }

  std::string address_;
  std::chrono::milliseconds limit_;
  Clock::time_point started_ = Clock::now();
  int socket_ = -1;
};

}  // namespace

std::string exchange_line(const std::string& address, const std::string& line, std::size_t longest_answer,
                          std::chrono::milliseconds limit) {
  Exchange exchange(address, limit);
  exchange.connect();
  exchange.send(line + "\n");
  return exchange.receive_line(longest_answer);
}

}  // namespace stipule::io
