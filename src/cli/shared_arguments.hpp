// The options that several commands take: for each set, its struct, its declaration, and what it is turned into.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <stipule/engine.hpp>
#include <stipule/package.hpp>

#include "parser/command.hpp"

namespace stipule::cli {

class ProgressBar;

// Declares the positional argument NAME, for a registered contract, and then `--json`.
void add_contract_name_and_json(Command& command, std::string& name);
void add_on_write_violation_option(Command& command, OnWriteViolation& target);
void add_on_read_violation_option(Command& command, OnReadViolation& target);
void add_timeout_option(Command& command, QueryOptions& target);
void add_sign_flag(Command& command, bool& target);
void add_csv_options(Command& command, CsvOptions& target);

// Who is asking. A flag overrides the value in `file`.
struct CallerArguments {
  std::optional<std::string> file;
  std::optional<std::string> id;
  std::optional<std::string> tenant;
  std::optional<std::string> purpose;
  std::optional<std::string> tier;
  std::optional<std::string> classification;
  std::optional<std::int64_t> clearance;
  std::optional<std::string> now;
  std::vector<std::string> roles;

  bool operator==(const CallerArguments&) const = default;
};

void add_caller_options(Command& command, CallerArguments& arguments);
Caller load_caller(const CallerArguments& arguments);
// Declares `--caller` for a command that compares several callers.
void add_caller_files_option(Command& command, std::vector<std::string>& files);

// Files of rows to read. Each command declares the option for `paths` itself, since its name differs.
struct InputArguments {
  std::vector<std::string> paths;
  std::vector<std::string> more_paths;  // Those that follow the option's own value.
  std::vector<std::string> types;       // Each is COLUMN=TYPE.
  BlankRows blank_rows = BlankRows::Refuse;
  CsvOptions csv;

  [[nodiscard]] std::vector<std::string> all_paths() const;
};

constexpr const char* kInputHelp = "The rows: files, a folder, a glob, or - for standard input";

void add_input_options(Command& command, InputArguments& arguments, const std::string& flag);
Input open_input(const InputArguments& arguments);

// Where a query's rows go, and in which format.
struct ResultArguments {
  std::optional<Format> format;
  std::string out;  // Empty for standard output.
};

void add_result_options(Command& command, ResultArguments& arguments);
// Returns the format that was asked for, or else the one that the file's extension names. Refuses to send a binary
// format to a terminal.
Format choose_result_format(const ResultArguments& arguments, bool as_json);
void write_result(Rows rows, Format format, const ResultArguments& arguments, ProgressBar& progress);

// A data package to read. Commands declare most of these options themselves, since their help differs.
struct PackageSourceArguments {
  std::string path;
  PackageOptions options;
  std::vector<std::string> tables;  // Empty for all.
  std::optional<bool> fetch_urls;
};

void add_fetch_urls_flag(Command& command, PackageSourceArguments& arguments);
PackageOptions make_package_options(const PackageSourceArguments& arguments, const GlobalArguments& global);

// A data package to write.
struct DestinationArguments {
  std::string path;
  std::string format;
  bool overwrite = false;
};

void add_destination_options(Command& command, DestinationArguments& arguments);

// Refuses an output file whose extension names another format than the one that is written to it.
void check_output_extension(std::string_view flag, const std::string& path, std::string_view format);
void check_output_is_not_input(std::string_view flag, const std::string& path, const std::vector<std::string>& inputs);

}  // namespace stipule::cli
