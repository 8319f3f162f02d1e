// What the commands print.
#pragma once

#include <iostream>

#include <fmt/format.h>

#include "arguments.hpp"
#include "progress.hpp"

namespace stipule::cli {

template <class... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  std::cout << fmt::format(format, std::forward<Args>(args)...) << '\n';
}

void note(const std::string& text);
[[noreturn]] void misuse(const std::string& message);
std::string rows_text(std::int64_t count);
std::string one_line(std::string text);

// Refuses a binary format on a terminal.
Format result_format(const Arguments& arguments);
void print_rows(Rows rows, Format format, const Arguments& arguments, Progress& progress);

}  // namespace stipule::cli
