// `list_select`, `list_where` and `list_zip` make a struct null, and leave another row's values in its fields.
#pragma once

#include "duckdb/prelude.hpp"

namespace stipule::db {

void register_null_structs(duckdb::ExtensionLoader& loader);

}  // namespace stipule::db
