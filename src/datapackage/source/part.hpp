// Opens a part, which is one file of a table or its inline data, as header labels and records of text cells.
#pragma once

#include "datapackage/model.hpp"
#include "duckdb/functions/geometry_sql.hpp"

namespace stipule::datapackage {

constexpr std::size_t kMaxJsonTableBytes = std::size_t{256} << 20U;

struct OpenPart {
  std::unique_ptr<text::BatchSource> records;
  Names labels;
  std::int64_t header_line = 0;
  bool is_positional = true;  // False if the cells are identified by name, so that their order is not checked.
  Names types;                // Each label's native type, if the source has types.
  text::CsvDialect dialect;
  std::set<std::size_t> geometries;
};

// `first` is the table's first part, or null when that is the one being opened.
OpenPart open_csv(const PackageModel& model, const Resource& resource, std::size_t part, const OpenPart* first,
                  const IssueReporter& reporter);
OpenPart open_json(const PackageModel& model, const Resource& resource, std::size_t part, const OpenPart* first);
OpenPart open_typed(const PackageModel& model, const Resource& resource, std::size_t part);

// Returns a path at which the part can be read as Parquet, decompressing it if need be.
base::Path parquet_file(const PackageModel& model, const Resource& resource, std::size_t part);

// Whether the table is in Parquet, DuckDB or a frame.
bool has_native_types(const Resource& resource);
// Call this before opening a session, which sees only the DuckDB files that were attached before it began.
void attach_databases(const PackageModel& model, const Resource& resource);
// Returns the query that reads a Parquet, DuckDB or frame part in its native types.
std::string typed_query(const PackageModel& model, const Resource& resource, std::size_t part,
                        const db::Session& session, const std::optional<db::SpatialFilter>& spatial_filter = {});
// Returns one query for all such parts, with their partition columns, or nothing if their columns differ.
std::optional<std::string> union_of_parts(const PackageModel& model, const Resource& resource,
                                          const db::Session& session,
                                          const std::optional<db::SpatialFilter>& spatial_filter = {});
// Opens a part's text, decompressed and decoded to UTF-8.
text::ByteStreamPtr open_text(const PackageModel& model, const Resource& resource, std::size_t part);
std::string part_name(const PackageModel& model, const Resource& resource, std::size_t part);

// Trims a label's spaces, no-break ones too, and puts it in lower case unless `is_case_sensitive`.
std::string fold_label(std::string_view label, bool is_case_sensitive = false);
// Counts the labels that are among the names, after folding.
std::size_t count_matches(const Names& labels, const Names& names);

}  // namespace stipule::datapackage
