// One file of a table, or its inline data, opened: its labels, and its records as cells of text.
#pragma once

#include "datapackage/model.hpp"
#include "duckdb/functions/geometry.hpp"

namespace stipule::datapackage {

constexpr std::size_t kLargestJsonTable = std::size_t{256} << 20U;

struct OpenPart {
  std::unique_ptr<text::BatchSource> records;
  Names labels;
  std::int64_t header_line = 0;
  bool has_order = true;  // False if its cells come by name.
  Names types;            // For each label, in a source that has types of its own.
  text::Dialect dialect;
  std::set<std::size_t> geometries;
};

// `first` is the table's first part, when this is a later one.
OpenPart open_csv(const Model& model, const Resource& resource, std::size_t part, const OpenPart* first,
                  const Notes& notes);
OpenPart open_json(const Model& model, const Resource& resource, std::size_t part, const OpenPart* first);
OpenPart open_typed(const Model& model, const Resource& resource, std::size_t part);

// A path at which a part can be read as Parquet.
base::Path parquet_file(const Model& model, const Resource& resource, std::size_t part);

// Whether it is in Parquet, DuckDB or a frame.
bool has_own_types(const Resource& resource);
// A session sees only the DuckDB files that were attached before it began.
void attach_databases(const Model& model, const Resource& resource);
// The query that reads a part in Parquet or DuckDB as it is.
std::string typed_query(const Model& model, const Resource& resource, std::size_t part, const db::Session& session,
                        const std::optional<db::Wanted>& near = {});
// One query for all such parts, with their partition columns. Empty unless they all have the same columns.
std::optional<std::string> united_parts(const Model& model, const Resource& resource, const db::Session& session,
                                        const std::optional<db::Wanted>& near = {});
// Unpacked, and in UTF-8.
text::StreamPtr text_of(const Model& model, const Resource& resource, std::size_t part);
std::string place_of(const Model& model, const Resource& resource, std::size_t part);

// Without the spaces around it, no-break ones too, and unless letter case matters in lower case.
std::string folded(std::string_view label, bool is_case_sensitive = false);
// How many of the labels are among the names.
std::size_t count_matches(const Names& labels, const Names& names);

}  // namespace stipule::datapackage
