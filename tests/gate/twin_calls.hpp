// Expressions over the twins' columns, for every allowed function and every cast.
#pragma once

#include <map>
#include <string>

#include "support/plain_db.hpp"
#include "support/support.hpp"

namespace stipule::test {

// By function. They are made from DuckDB's signatures, which do not tell all, so some will not bind.
std::map<std::string, Lines> function_calls(const PlainDb& db);

// From each type to each other, with CAST and with TRY_CAST.
Lines casts();

// True if an argument sets the size of the result, so that a hidden value could exhaust an ungated database's memory.
bool grows_with_its_argument(const std::string& function);

}  // namespace stipule::test
