// Tables that are written with the paths, dialect and spelling that they have.
#pragma once

#include "datapackage/convert/write_tables.hpp"
#include "duckdb/write/parquet_rewrite.hpp"

namespace stipule::datapackage {

// The table as the source has it, before any frame took its place.
const Resource& as_in_source(const Resource& resource);
bool is_untouched(const Resource& resource);
// Whether it came from CSV files that can be written again in their own manner.
bool can_keep_csv(const Model& model, const Resource& resource);

// The Parquet files that it came from, whose types and metadata it keeps when it is written as Parquet.
db::PackageRewrite parquet_rewrite(const Model& model, const Resource& resource);

// The descriptor's entry for its files, with what the options said of them.
Json kept_entry(const Model& model, const Resource& resource, const Control& control, Names& notes);
// For one that is not untouched. Brings the entry up to date, bar its hash, and gives the paths that it wrote.
Names write_kept_csv(const Model& model, const Resource& resource,
                     const std::function<base::File(const std::string&)>& create, const Control& control, Json& entry);

}  // namespace stipule::datapackage
