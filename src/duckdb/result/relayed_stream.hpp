// Results for a server to pass on.
#pragma once

#include "duckdb/result/result_handle.hpp"
#include "duckdb/session.hpp"

namespace stipule::db {

// As export_result, with each failure's text as `retell` gives it. The stream keeps `retell` until it is released.
void relay_result(const std::shared_ptr<Result>& result, ArrowArrayStream& out,
                  std::function<Error(const Error&)> retell);
// With the types that a caller sees these columns as.
std::shared_ptr<Result> no_rows(const Session& session, const cel::Schema& schema);

}  // namespace stipule::db
