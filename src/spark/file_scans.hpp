// Parquet files as a table on Spark. Exactly the files that are named are read, each as its own footer has it.
#pragma once

#include <stipule/spark.hpp>

#include "base/file_location.hpp"
#include "duckdb/scan/input_source.hpp"
#include "spark/sql_literals.hpp"

namespace stipule::spark {

// The column that holds the path of each row's file, as `reported_path` gives it.
constexpr std::string_view kPathColumn = "_stipule_path";

struct SparkFile {
  std::string url;
  db::ParquetSummary footer;
  // The partition's values, as text. Any other column that the file lacks is null.
  std::map<std::string, std::optional<std::string>> constants;
};

// Throws UnsupportedOnSpark for a file that Spark cannot read.
std::string url_of(const base::FileLocation& location);
std::string reported_path(const std::string& url);

// A name that no other job on the session has.
std::string new_table_name();
// A query in brackets that gives these columns, of the types that `stored_type` gives. It adds its scans to the job.
std::string read_files(Job& job, const cel::Schema& columns, const std::vector<SparkFile>& files,
                       bool with_path = false);
// A query for each file's reported path and SHA-256. Spark holds a whole file in memory for this.
Job hash_files(const StringList& urls);

// Refuses a session with a setting that would change what a job means.
void check_settings(const Cluster& cluster);

// Runs a query of these values, which are integers or already text.
TextRows collect(const Cluster& cluster, Job job, const StringList& values, const std::string& from);
std::int64_t count_of(const std::optional<std::string>& text);

}  // namespace stipule::spark
