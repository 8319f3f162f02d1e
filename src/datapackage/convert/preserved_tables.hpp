// Writes tables that keep their source's paths, dialect and cell text.
#pragma once

#include "datapackage/convert/write_tables.hpp"
#include "duckdb/parquet/parquet_rewrite.hpp"

namespace stipule::datapackage {

// Returns the resource as the source has it, before any frame replaced it.
const Resource& as_in_source(const Resource& resource);
bool is_untouched(const Resource& resource);
// Whether the table came from CSV files that can be rewritten in their own layout.
bool can_preserve_csv(const PackageModel& model, const Resource& resource);

// Lists the table's source Parquet files, whose types and metadata a Parquet output keeps.
db::PackageRewrite parquet_rewrite(const PackageModel& model, const Resource& resource);

// Returns the resource's descriptor entry, with any CSV options that it was read with.
Json preserved_entry(const PackageModel& model, const Resource& resource, const Control& control, Names& notes);
// Writes an edited or replaced table, updates `entry` except for its hash, and returns the paths written.
Names write_preserved_csv(const PackageModel& model, const Resource& resource,
                          const std::function<base::File(const std::string&)>& create, const Control& control,
                          Json& entry);

}  // namespace stipule::datapackage
