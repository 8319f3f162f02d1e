#include "output.hpp"

#include <algorithm>

#include <unistd.h>

namespace stipule::cli {
namespace {

bool goes_to_terminal(const Arguments& arguments) { return arguments.out.empty() && isatty(STDOUT_FILENO) != 0; }

// Empty if the ending is not a well-known one.
std::string format_named_by(const std::filesystem::path& path) {
  static const std::map<std::string, std::string> kFormats = {
      {".json", "json"},   {".jsonl", "json"},    {".ndjson", "json"}, {".parquet", "parquet"}, {".pq", "parquet"},
      {".arrow", "arrow"}, {".feather", "arrow"}, {".ipc", "arrow"},   {".txt", "table"},       {".csv", "csv"},
      {".tsv", "tsv"},     {".yaml", "yaml"},     {".yml", "yaml"},    {".html", "html"},       {".htm", "html"},
      {".xlsx", "xlsx"},   {".xls", "xls"},       {".xml", "xml"},     {".duckdb", "duckdb"},   {".sqlite", "sqlite"},
      {".avro", "avro"},   {".orc", "orc"},       {".sql", "sql"},     {".gz", "gzip"},         {".zip", "zip"}};
  std::string ending = path.extension().string();
  std::ranges::transform(ending, ending.begin(), [](unsigned char c) { return std::tolower(c); });
  return kFormats.contains(ending) ? kFormats.at(ending) : "";
}

void require_ending(std::string_view flag, const std::string& path, std::string_view format) {
  const std::string named = format_named_by(path);
  // JSON is YAML too.
  if (named.empty() || named == format || (format == "json" && named == "yaml")) return;
  misuse(fmt::format("{} writes {} here, and the name `{}` says {}; give the file another ending", flag, format,
                     one_line(path), named));
}

}  // namespace

const std::map<std::string, Format>& result_formats() {
  static const std::map<std::string, Format> formats = {
      {"table", Format::Table}, {"json", Format::Json}, {"arrow", Format::Arrow}, {"parquet", Format::Parquet}};
  return formats;
}

void note(const std::string& text) { std::cerr << "note: " << text << '\n'; }

void misuse(const std::string& message) { throw Error(ErrorKind::Invalid, message); }

std::string rows_text(std::int64_t count) { return fmt::format("{} row{}", count, count == 1 ? "" : "s"); }

std::string one_line(std::string text) {
  std::ranges::replace_if(text, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

void check_output_names(const Arguments& arguments) {
  require_ending("--excluded", arguments.excluded, "parquet");
  require_ending("--failures", arguments.validate.failures.string(), "parquet");
  if (arguments.subcommand == "validate") require_ending("--html", arguments.out, "html");
  if (arguments.command == "compile" || arguments.subcommand == "infer") require_ending("--out", arguments.out, "json");
}

Format result_format(const Arguments& arguments) {
  std::optional<Format> format = arguments.json ? Format::Json : arguments.format;
  if (!format && std::filesystem::path(arguments.out).has_extension()) {
    const auto named = result_formats().find(format_named_by(arguments.out));
    if (named == result_formats().end()) {
      misuse(
          fmt::format("a result cannot be written in the format that `{}` names; end the name with .parquet, .arrow, "
                      ".json, .jsonl or .txt",
                      one_line(arguments.out)));
    }
    format = named->second;
  }
  for (const auto& [name, each] : result_formats()) {
    if (each == format) require_ending("--out", arguments.out, name);
  }
  if (goes_to_terminal(arguments) && (format == Format::Arrow || format == Format::Parquet)) {
    misuse("this format is binary; give --out FILE");
  }
  return format.value_or(Format::Table);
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
