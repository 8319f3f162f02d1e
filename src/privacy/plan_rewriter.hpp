// Suppression and aggregate noise, applied to a caller's bound plan before it is optimised. Whatever is not known to be
// sound is refused.
#pragma once

#include "duckdb/result/result.hpp"
#include "privacy/releases.hpp"

namespace stipule::db {

// A result of plain rows is one group. The plan gives its rows' identities in columns after the caller's.
struct WholeResult {
  std::int64_t k = 0;
  // Each of these sets of columns must hold k distinct values between them.
  std::vector<std::vector<idx_t>> counted;
};

// Changes the planner's plan and types.
WholeResult apply_shapes(Connection& connection, duckdb::Planner& planner, Releases& releases);

// withhold.cpp: gives the first `columns` of the rows once they are enough, and otherwise none.
ChunkSource withholding(Connection& connection, ChunkSource source, WholeResult rule, idx_t columns);

}  // namespace stipule::db
