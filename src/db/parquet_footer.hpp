// Writing a Parquet file again, with what its footer said of its types.
#pragma once

#include "db/typed_tables.hpp"

namespace stipule::db {

using Footer = std::map<std::string, std::string>;
// A file's Arrow schema, if a query has that file's columns. Refuses a file that cannot be read with its own types.
Footer arrow_footer(const Session& session, const base::Path& path, const std::string& sql);
void write_parquet(const Session& session, const std::string& sql, const Footer& footer, const ByteSink& sink);

}  // namespace stipule::db
