// Reading objects through DuckDB's httpfs, which is loaded from the installed file on first use.
#pragma once

#include "duckdb/session.hpp"

namespace stipule::db {

// Lets the session's database read the bucket of this `s3://` URL. It is quick if nothing has changed.
void configure_s3(const Session& session, const std::string& url, const base::S3Access& access);

}  // namespace stipule::db
