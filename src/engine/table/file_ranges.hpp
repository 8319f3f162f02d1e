// The ranges of values that a manifest keeps for each file, so that a filter can skip the file without opening it.
#pragma once

#include "duckdb/parquet/parquet_footer.hpp"
#include "engine/table/bound_table.hpp"

namespace stipule::engine {

// Gives FileStats::ranges. A masked column has none, so its values stay in the data files alone.
std::string ranges_to_keep(const BoundTable& table, const db::ParquetSummary& footer);

// As FileLocation::bounds. `column` is null for one that is not in the row schema.
std::vector<base::ColumnBounds> bounds_in(const storage::FileStats& file, const cel::Field* column);

}  // namespace stipule::engine
