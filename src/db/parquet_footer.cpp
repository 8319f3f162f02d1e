#include "db/parquet_footer.hpp"

#include "base/strings.hpp"
#include "db/geometry.hpp"
#include "db/result.hpp"

namespace stipule::db {

Footer arrow_footer(const Session& session, const base::Path& path, const std::string& sql) {
  const std::string table = parquet_table(session, path);
  if (!table.starts_with("read_parquet(")) {
    fail_invalid("`{}` has times with nanoseconds, which would become text; write the package elsewhere",
                 base::printable(path.string()));
  }
  // The schema of a file with shapes holds their old box.
  const auto is_same = [](const TypedColumn& one, const TypedColumn& other) {
    return one.name == other.name && one.sql_type == other.sql_type && !is_geometry_type(one.sql_type);
  };
  if (!std::ranges::equal(columns_of(session, "FROM " + table), columns_of(session, sql), is_same)) return {};
  const auto found =
      session.run(fmt::format("SELECT value FROM parquet_kv_metadata({}) WHERE key = 'ARROW:schema'", sql_path(path)));
  return found.empty() ? Footer() : Footer{{"ARROW:schema", found[0][0].text()}};
}

void write_parquet(const Session& session, const std::string& sql, const Footer& footer, const ByteSink& sink) {
  const std::shared_ptr<Result> rows = rows_of(session, sql);
  session.connection()->guarded([&] { write_parquet(*rows, sink, footer); });
}

}  // namespace stipule::db
