// The same rules on Apache Spark. The engine writes Spark SQL and decides; the host program only runs it.
// Whatever Spark cannot enforce exactly is an Error of the kind Refused, which names it.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <stipule/engine.hpp>
#include <stipule/package.hpp>

namespace stipule::spark {

// `spark.read.format(format).options(options).schema(schema).load(paths).selectExpr(columns)`.
struct Scan {
  std::string name;  // Of the temporary view that a job's SQL knows it by.
  std::string format;
  std::map<std::string, std::string> options;
  std::string schema;  // Empty for a format that has its own.
  std::vector<std::string> paths;
  std::vector<std::string> columns;
};

struct Job {
  std::vector<Scan> scans;
  std::string input;  // In a split, the name by which the SQL knows the rows that were given.
  std::string sql;
};

using TextRows = std::vector<std::vector<std::optional<std::string>>>;

// A Spark session. Both are called on the caller's thread, and what they throw is passed on.
struct Cluster {
  std::function<std::string(const std::string& name)> setting;
  std::function<TextRows(const Job& job)> collect;  // Every column is a string.
};

// Queries over a table `t` that has the row schema's columns.
struct Script {
  std::string counts;  // The rows, and those that fail each assert and key.
  std::string split;   // Every row, with `_violations`.
  std::string view;    // What a caller sees. `ctx` and `dataset` are named parameters.
};

STIPULE_API Script compile(const Engine& engine, const Compiled& contract);
STIPULE_API std::string to_text(const Script& script);
STIPULE_API std::string to_json(const Script& script);

// As Engine::validate, with the rows read by the cluster.
STIPULE_API Verdict validate(Engine& engine, const std::string& name, const Cluster& cluster);

struct SplitOptions {
  bool append = false;        // Keys are then also checked against the stored rows.
  bool ignore_extra = false;  // As in WriteOptions.
};

struct Split {
  Job passing;
  Job set_aside;                     // With a `_violations` column.
  std::shared_ptr<const void> hold;  // Keeps in place the stored files that the jobs read.
};

// Parts rows as a write under OnWriteViolation::Exclude would. `schema` is theirs, in Spark's JSON.
STIPULE_API Split split(Engine& engine, const std::string& name, const std::string& schema, const Cluster& cluster,
                        const SplitOptions& options = {});

struct View {
  Job job;
  Resolution resolution;
  std::shared_ptr<const void> hold;  // Keeps the job's files in place.
};

// Makes the checks of a query, and is in the audit log before it returns or refuses.
STIPULE_API View view(Engine& engine, const std::string& name, const Caller& caller, const Cluster& cluster,
                      OnReadViolation on_violation = OnReadViolation::Exclude);

// As Package::validate, for Parquet tables. The counts are the same; each rule has one issue, and no rows are listed.
STIPULE_API ValidationReport validate_package(const std::filesystem::path& source, const PackageOptions& package,
                                              const ValidateOptions& options, const Cluster& cluster);

}  // namespace stipule::spark
