// What the commands print.
#pragma once

#include <iostream>
#include <map>

#include <fmt/format.h>

#include "arguments.hpp"
#include "progress_bar.hpp"

namespace stipule::cli {

template <class... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  std::cout << fmt::format(format, std::forward<Args>(args)...) << '\n';
}

void note(const std::string& text);
[[noreturn]] void misuse(const std::string& message);
std::string rows_text(std::int64_t count);
std::string one_line(std::string text);

// By the names that `--format` takes.
const std::map<std::string, Format>& result_formats();
// Refuses a file that has one format, if its ending names another.
void check_output_names(const Arguments& arguments);
// The one that is asked for, or else the one that the file's ending names. Refuses a binary format on a terminal.
Format result_format(const Arguments& arguments);
void print_rows(Rows rows, Format format, const Arguments& arguments, Progress& progress);

}  // namespace stipule::cli
