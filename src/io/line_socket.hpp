// One line out and one line back, on a connection of their own.
#pragma once

#include <chrono>
#include <string>

namespace stipule::io {

// `address` is `unix:PATH`, a path, or `HOST:PORT`. Neither line has its line end. Every failure is an Io error.
std::string exchange_line(const std::string& address, const std::string& line, std::size_t longest_answer,
                          std::chrono::milliseconds limit);

}  // namespace stipule::io
