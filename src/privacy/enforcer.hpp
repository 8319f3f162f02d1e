// The privacy layer, as the layers above it see it. No DuckDB type shows here.
#pragma once

#include "gate/gated_query.hpp"

namespace stipule::privacy {

// Opens a database that has the SQL functions of the gate and of this layer.
std::shared_ptr<db::Database> open_gated_database(const EngineOptions& options, const base::Path& spill_folder,
                                                  db::SqlDialect dialect = db::SqlDialect::Contracts);

// The gate::EnforcerFactory that applies each view's shapes.
std::unique_ptr<gate::PrivacyEnforcer> make_enforcer(db::Connection& connection);

}  // namespace stipule::privacy
