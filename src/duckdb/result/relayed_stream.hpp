// Results for a server to pass on.
#pragma once

#include "duckdb/result/result_handle.hpp"
#include "duckdb/session.hpp"

namespace stipule::db {

// As `export_result`, with each error passed through `redact`. The stream keeps `redact` until it is released.
void relay_result(const std::shared_ptr<Result>& result, ArrowArrayStream& out,
                  std::function<Error(const Error&)> redact);
// An empty result, with the types that a caller sees these columns as.
std::shared_ptr<Result> no_rows(const Session& session, const cel::Schema& schema);

}  // namespace stipule::db
