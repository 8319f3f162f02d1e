// The readers behind input_source.hpp, each of which gives SQL for a table.
#pragma once

#include "duckdb/scan/input_source.hpp"

namespace stipule::db {

// The type of a column that is not in `overrides` is inferred from all of its cells.
InputColumns infer_csv(const Session& session, const InputSource& input, const cel::Schema& overrides);
std::vector<std::string> csv_header(const InputSource& input);
// `columns` has one entry for each of the file's, in order.
std::string csv_table(const Session& session, const InputSource& input, const cel::Schema& columns);

InputColumns arrow_columns(const Session& session, ArrowInput& input);
std::string arrow_table(const Session& session, const std::shared_ptr<ArrowInput>& input);

// `files` has one entry, whose location is a host table.
std::string host_table(const Session& session, FileSet files);
ParquetSummary inspect_host(const Session& session, const TableSource& source);

}  // namespace stipule::db
