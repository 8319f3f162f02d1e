// Suppression, aggregate noise and `private`, applied to a caller's bound plan before it is optimised. Whatever is not
// known to be sound is refused.
#pragma once

#include "duckdb/result/result.hpp"
#include "privacy/releases.hpp"

namespace stipule::privacy {

// A result of plain rows is one group. The plan gives its rows' identities in columns after the caller's.
struct ResultThreshold {
  std::int64_t k = 0;
  // Each of these sets of columns must hold k distinct values between them.
  std::vector<std::vector<idx_t>> counted;
};

// Changes the planner's plan and types.
ResultThreshold apply_privacy_rules(Connection& connection, const gate::QueryViews& views, duckdb::Planner& planner,
                                    Releases& releases);

// result_suppression.cpp: gives the first `columns` of every row if the result meets the threshold, and otherwise no
// rows.
ChunkSource suppress_small_result(Connection& connection, ChunkSource source, ResultThreshold rule, idx_t columns);

}  // namespace stipule::privacy
