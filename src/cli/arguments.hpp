// The command line, parsed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <stipule/stipule.hpp>

namespace stipule::cli {

// Flags override the file's values.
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
};

struct Arguments {
  std::string command;  // Empty after --help or --version.
  std::string subcommand;
  std::string misuse;  // Why the words could not be parsed.

  std::string root = ".";
  EngineOptions engine;
  bool json = false;

  std::string subject;  // The command's positional argument: a file, a name or SQL.
  std::string input;
  std::string compiled;
  std::string dialect;
  std::vector<std::string> types;
  BlankRows blank_rows = BlankRows::Refuse;
  CsvOptions csv;
  std::string out;

  WriteOptions write;
  std::string excluded;
  RegisterOptions registration;
  std::string version;
  std::string where;
  bool dry_run = false;
  VacuumOptions vacuum;
  RestoreOptions restore;
  std::optional<std::chrono::seconds> keep_history;

  CallerArguments caller;
  QueryOptions query;
  std::optional<Format> format;
  bool explain = false;

  bool sign = false;
  std::optional<std::string> signer;
  std::string signature;
  std::string key;
  std::optional<std::string> signed_sql;

  std::optional<double> limit;
  std::string budget_to_reset;
  std::string manifest;
  std::string owner;

  std::vector<std::string> caller_files;
  std::vector<std::string> parents;
  std::int64_t preview_rows = TrialOptions().preview_rows;
  bool strict = false;

  std::optional<std::string> expires;
  bool may_write = false;
  std::vector<std::string> serving;  // Each a setting's name, `=`, and its value.
  std::vector<std::string> folders;

  std::vector<std::string> audiences;
  bool revoke = false;
  std::string head;

  std::string source;  // Of a package.
  std::vector<std::string> tables;
  PackageOptions package;
  std::optional<bool> fetch_urls;
  ValidateOptions validate;
  bool allow_unchecked = false;
  bool update = false;
  ConvertOptions convert;
  ScopeOptions scope;
  std::vector<std::string> kept_tables;
  std::vector<std::pair<std::string, std::string>> kept_columns;
  std::vector<double> bbox;
  std::optional<std::string> shape;
  double buffer = 0;
  bool yes = false;

  ImportOptions import;
  std::vector<std::string> columns;
  std::vector<std::string> old_parents;
  std::vector<std::string> new_parents;
};

Arguments parse_arguments(int count, const char* const* words);

}  // namespace stipule::cli
