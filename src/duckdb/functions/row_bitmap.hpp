// A set of a file's rows, at one bit a row.
#pragma once

#include <map>
#include <string>

#include "duckdb/session.hpp"

namespace stipule::db {

struct RowBitmap {
  std::vector<bool> bits;
  std::int64_t count = 0;

  // False if it was marked already.
  bool mark(std::int64_t row);
  void add(const RowBitmap& others);
  // A predicate on that one file's table, with the alias `t`, which is true of the unmarked rows.
  [[nodiscard]] std::string unmarked_sql(const Session& session) const;
};

// `sql` gives a file's number and a row's, as two BIGINTs. Files with no marked row are left out.
std::map<std::size_t, RowBitmap> mark_rows(const Session& session, const std::string& sql);

using NumberPairs = std::vector<std::pair<std::int64_t, std::int64_t>>;
// For these two, `sql` gives two BIGINTs that are never null.
void for_each_pair(const Session& session, const std::string& sql,
                   const std::function<void(std::int64_t, std::int64_t)>& visit);
NumberPairs number_pairs(const Session& session, const std::string& sql);

}  // namespace stipule::db
