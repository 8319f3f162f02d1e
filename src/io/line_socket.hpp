// Sends one line and receives one line, on a new socket connection.
#pragma once

#include <chrono>
#include <string>

namespace stipule::io {

// `address` is `unix:PATH`, a path, or `HOST:PORT`. Neither line includes its newline. Every failure is an Io error.
std::string exchange_line(const std::string& address, const std::string& line, std::size_t max_response_bytes,
                          std::chrono::milliseconds timeout);

}  // namespace stipule::io
