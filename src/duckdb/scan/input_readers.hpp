// The readers behind input.hpp, each of which gives SQL for a table.
#pragma once

#include "duckdb/scan/input_source.hpp"

namespace stipule::db {

// What no type has been chosen for is inferred from all of its cells.
InputColumns infer_csv(const Session& session, const InputSource& input, const cel::Schema& chosen);
std::vector<std::string> csv_header(const InputSource& input);
// `columns` has one entry for each of the file's, in order.
std::string csv_table(const Session& session, const InputSource& input, const cel::Schema& columns);

InputColumns arrow_columns(const Session& session, ArrowInput& input);
std::string arrow_table(const Session& session, const std::shared_ptr<ArrowInput>& input);

// Of one "file", whose place has a host.
std::string host_table(const Session& session, FileSet files);
ParquetFacts inspect_host(const Session& session, const TableSource& source);

}  // namespace stipule::db
