#include "duckdb/parquet/parquet_rewrite.hpp"

#include "base/strings.hpp"
#include "duckdb/functions/geometry_sql.hpp"
#include "duckdb/parquet/parquet_schema.hpp"
#include "duckdb/result/result.hpp"

namespace stipule::db {
namespace {

[[noreturn]] void fail_truncation(const std::string& path, const std::string& column) {
  fail_state("`{}` cannot be written again: `{}` has times with nanoseconds, which would not be kept",
             base::printable(path), base::printable(column));
}

void refuse_truncation(const Session& session, const base::Path& path, const std::vector<TypedColumn>& written) {
  for (const std::string& name : truncated_columns(session, path, ParquetScan::DuckDb)) {
    if (base::find_by(written, &TypedColumn::name, name) != nullptr) fail_truncation(path.string(), name);
  }
}

ParquetSchema merged_schema(const Session& session, const std::vector<base::Path>& paths,
                            const std::vector<std::string>& kept) {
  std::optional<ParquetSchema> merged;
  for (const base::Path& path : paths) {
    ParquetSchema schema = *read_parquet_schema(session, path);
    schema.keep_columns(kept);
    if (!merged) {
      merged = std::move(schema);
    } else if (const auto conflict = merged->merge(schema)) {
      fail_state("`{}` and `{}` store `{}` in different ways, so one Parquet file cannot keep both",
                 base::printable(paths[0].string()), base::printable(path.string()), base::printable(*conflict));
    }
  }
  return merged.value();
}

ParquetSchema schema_to_keep(const Session& session, const std::string& sql, const PackageRewrite& rewrite) {
  const std::vector<TypedColumn> written = columns_of(session, sql);
  for (const base::Path& path : rewrite.originals) refuse_truncation(session, path, written);
  const std::vector<TypedColumn> before = columns_of(session, "FROM " + parquet_table(session, rewrite.originals[0]));
  std::vector<std::string> kept;
  bool has_retyped = false;
  for (const TypedColumn& column : written) {
    const TypedColumn* old = base::find_by(before, &TypedColumn::name, column.name);
    if (old != nullptr && old->sql_type == column.sql_type) kept.push_back(column.name);
    has_retyped = has_retyped || (old != nullptr && old->sql_type != column.sql_type);
  }
  ParquetSchema schema = merged_schema(session, rewrite.originals, kept);
  // The pandas and Spark keys list the columns and their types, and their readers trust them over the file's own
  // schema.
  if (has_retyped) schema.metadata.erase(kPandasKey);
  if (kept.size() != written.size() || kept.size() != before.size()) schema.metadata.erase(kSparkSchemaKey);
  if (rewrite.may_have_new_values) schema.drop_coverings();
  return schema;
}

}  // namespace

void require_lossless_times(const Session& session, const base::FileLocation& location) {
  const std::vector<std::string> names = truncated_columns(session, location, ParquetScan::Engine);
  if (!names.empty()) fail_truncation(location.path, names[0]);
}

void rewrite_parquet(const Session& session, const std::string& sql, const PackageRewrite& rewrite,
                     const ByteSink& sink) {
  const ParquetSchema original = rewrite.originals.empty() ? ParquetSchema() : schema_to_keep(session, sql, rewrite);
  const std::shared_ptr<Result> rows =
      rows_of(session, with_geometry_types(session, sql, base::pluck(original.columns, &ParquetColumn::name)));
  session.connection()->translating_errors([&] { write_parquet(*rows, sink, &original); });
}

}  // namespace stipule::db
