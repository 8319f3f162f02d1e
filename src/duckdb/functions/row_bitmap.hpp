// Some rows of each file, at one bit a row.
#pragma once

#include <map>
#include <string>

#include "duckdb/session.hpp"

namespace stipule::db {

struct RowMarks {
  std::vector<bool> bits;
  std::int64_t count = 0;

  // False if it was marked already.
  bool mark(std::int64_t row);
  void add(const RowMarks& others);
  // A condition on a table of the one file.
  [[nodiscard]] std::string is_unmarked(const Session& session) const;
};

// `sql` gives a file's number and a row's, as two BIGINTs. Files with no marked row are left out.
std::map<std::size_t, RowMarks> mark_rows(const Session& session, const std::string& sql);

using NumberPairs = std::vector<std::pair<std::int64_t, std::int64_t>>;
// `sql` gives two BIGINTs.
NumberPairs number_pairs(const Session& session, const std::string& sql);

}  // namespace stipule::db
