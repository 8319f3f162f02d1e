#include "output.hpp"

#include <algorithm>

#include <unistd.h>

namespace stipule::cli {
namespace {

bool goes_to_terminal(const Arguments& arguments) { return arguments.out.empty() && isatty(STDOUT_FILENO) != 0; }

}  // namespace

void note(const std::string& text) { std::cerr << "note: " << text << '\n'; }

void misuse(const std::string& message) { throw Error(ErrorKind::Invalid, message); }

std::string rows_text(std::int64_t count) { return fmt::format("{} row{}", count, count == 1 ? "" : "s"); }

std::string one_line(std::string text) {
  std::ranges::replace_if(text, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

Format result_format(const Arguments& arguments) {
  const Format format = arguments.json ? Format::Json : arguments.format;
  if (goes_to_terminal(arguments) && (format == Format::Arrow || format == Format::Parquet)) {
    misuse("this format is binary; give --out FILE");
  }
  return format;
}

void print_rows(Rows rows, Format format, const Arguments& arguments, Progress& progress) {
  if (goes_to_terminal(arguments)) progress.finish();
  if (arguments.out.empty()) {
    rows.write(format, std::cout);
  } else {
    rows.save(format, arguments.out);
  }
  progress.finish();
}

}  // namespace stipule::cli
