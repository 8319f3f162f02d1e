// The functions of manifest_builder.hpp that read data.
#include <future>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "contract/rule_values.hpp"
#include "engine/table/file_ranges.hpp"
#include "engine/table/manifest_builder.hpp"
#include "io/object_store.hpp"

namespace stipule::engine {
namespace {

using cel::TypeKind;
using contract::Statistic;
using contract::StatisticMeasure;
using storage::Manifest;

// The SQL is empty for a statistic that follows from the counts.
std::string aggregate_sql(const Statistic& statistic, cel::SqlWriter& sql, const cel::EvalContext& context) {
  if (!statistic.needs_scan()) return {};
  if (!statistic.argument) return fmt::format("count(DISTINCT t.{})", cel::quote_name(statistic.column));
  const std::string value = sql.value(cel::fold(statistic.argument, context));
  const cel::Type& type = statistic.argument->type;
  switch (statistic.measure) {
    case StatisticMeasure::Distinct: return fmt::format("count(DISTINCT {})", value);
    case StatisticMeasure::Sum:
      return fmt::format("TRY_CAST(sum({}) AS {})", value, cel::stored_sql_type(cel::ColumnType::for_rule_type(type)));
    case StatisticMeasure::Average:
      return fmt::format("avg({}) / CAST({} AS DOUBLE)", value, cel::power_of_ten<cel::Int128>(type.size));
    case StatisticMeasure::Median: return fmt::format("median(CAST({} AS DOUBLE))", value);
    default: return fmt::format("{}({})", statistic.measure == StatisticMeasure::Min ? "min" : "max", value);
  }
}

void count_rows(const db::Session& session, const BoundTable& table, std::vector<LocatedFile>& files) {
  const contract::Contract& contract = table.contract();
  cel::SqlWriter sql(session.constants());
  std::vector<std::string> counts;
  for (const cel::Field& field : contract.schema)
    counts.push_back(fmt::format("count(t.{})", cel::quote_name(field.name)));
  for (const contract::CheckRule& check : contract.asserts) {
    counts.push_back(
        fmt::format("count(CASE WHEN {} THEN 1 END)", sql.value(cel::fold(check.tree, table.row_context()))));
  }
  std::map<std::int64_t, std::vector<cel::Value>> by_file;
  for (auto& row : session.run(fmt::format("SELECT t.{}, count(*), {} FROM {} GROUP BY 1", kFileNumber,
                                           fmt::join(counts, ", "), scan_files(session, contract.schema, files)))) {
    by_file[row[0].integer()] = row;
  }
  for (std::size_t i = 0; i < files.size(); ++i) {
    FileEntry& entry = files[i].stats.entry;
    const std::vector<cel::Value>& row = by_file[static_cast<std::int64_t>(i)];
    std::size_t at = 1;
    const auto next = [&] { return row.empty() ? 0 : row[at++].integer(); };
    if (next() != entry.rows) {
      fail_state("`{}` is damaged: it does not hold the rows that its footer counts", files[i].location.path);
    }
    for (const cel::Field& field : contract.schema) entry.null_counts[field.name] = entry.rows - next();
    for (const contract::CheckRule& check : contract.asserts)
      record_failures(files[i].stats, check, entry.rows - next());
  }
}

std::vector<std::string> hash_files(const db::Session& session, const std::vector<LocatedFile>& files,
                                    const Manifest* earlier) {
  std::map<std::string, const storage::FileStats*> previous;
  if (earlier != nullptr) {
    for (const storage::FileStats& file : earlier->files) previous[file.entry.path] = &file;
  }
  std::vector<std::string> hashes;
  for (const LocatedFile& file : files) {
    session.check_limits();
    const storage::FileStats* previous_stats = previous[file.stats.entry.path];
    hashes.push_back(previous_stats != nullptr && previous_stats->version == file.stats.version
                         ? previous_stats->entry.sha256
                         : io::sha256_of(file.location));
  }
  return hashes;
}

}  // namespace

Scalar statistic_value(const cel::Value& value, const cel::Type& type) {
  if (!value.is_null() && base::is_any_of(type.kind, TypeKind::Timestamp, TypeKind::Date)) {
    const std::int64_t unit = type.kind == TypeKind::Date ? base::kMicrosPerDay : 1;
    if (value.integer() < base::kMinInstant / unit || value.integer() > base::kMaxInstant / unit) return {};
  }
  return contract::to_scalar(value, type);
}

db::ParquetSummary read_footer(const db::Session& session, const BoundTable& table, const storage::Snapshot& snapshot,
                               const storage::DataFile& file) {
  const base::FileLocation location = snapshot.locate(file.path);
  if (!snapshot.file_version(file.path)) {
    fail_state("`{}` is part of `{}`, but is missing; put it back, or overwrite the table",
               base::printable(location.path), table.contract().name);
  }
  if (base::Path(location.path).is_absolute() && !base::is_regular_file(location.path))
    fail_state("`{}` is not a regular file", base::printable(location.path));
  return db::reading_stored_files([&] { return db::inspect_file(session, location); });
}

LocatedFile inspect_stored_file(const db::Session& session, const BoundTable& table, const storage::Snapshot& snapshot,
                                const storage::DataFile& file) {
  const base::FileVersion version = snapshot.file_version(file.path).value_or(base::FileVersion());
  const db::ParquetSummary footer = read_footer(session, table, snapshot, file);
  const SchemaMapping mapping = table.map_file(file.path, footer);
  if (!mapping.mismatch.empty()) table.fail_schema_mismatch(file.path, mapping);
  return {snapshot.locate(file.path),
          {.entry = {.path = file.path,
                     .rows = footer.rows,
                     .bytes = version.bytes,
                     .contract_hash = file.sha256.empty() ? "" : footer.contract_hash},
           .version = version,
           .partition = mapping.constants,
           .stored_types = mapping.stored_types,
           .deletes = file.deletes,
           .deleted_rows = footer.deleted_rows,
           .ranges = ranges_to_keep(table, footer)}};
}

void compute_statistics(const db::Session& session, const BoundTable& table, const std::vector<LocatedFile>& files,
                        Manifest& manifest) {
  const contract::Contract& contract = table.contract();
  cel::SqlWriter sql(session.constants());
  std::vector<const Statistic*> requested;
  std::vector<std::string> aggregates;
  for (const Statistic& statistic : contract.statistics) {
    std::string aggregate = aggregate_sql(statistic, sql, table.row_context());
    if (aggregate.empty() || manifest.stats.contains(statistic.key)) continue;
    requested.push_back(&statistic);
    aggregates.push_back(std::move(aggregate));
  }
  if (requested.empty()) return;
  const auto values = session.run(
      fmt::format("SELECT {} FROM {}", fmt::join(aggregates, ", "), scan_files(session, contract.schema, files)));
  for (std::size_t i = 0; i < requested.size(); ++i)
    manifest.stats[requested[i]->key] = statistic_value(values[0][i], requested[i]->type);
}

Manifest summarise_files(const db::Session& session, const BoundTable& table, const std::vector<LocatedFile>& files) {
  std::vector<storage::FileStats> stats;
  stats.reserve(files.size());
  for (const LocatedFile& file : files) stats.push_back(file.stats);
  Manifest manifest = manifest_of(table, std::move(stats));
  compute_statistics(session, table, files, manifest);
  update_derived_fields(table, manifest);
  return manifest;
}

void finish_analysis(const db::Session& session, const BoundTable& table, const storage::Snapshot& snapshot,
                     Manifest& manifest) {
  if (const auto& commit = snapshot.commit()) {
    manifest.commit = commit->number;
    manifest.commit_id = commit->id;
  }
  manifest.fields_key = fields_key(table, snapshot);
  manifest.written_at = last_write_time(snapshot);
  set_previous_count(session, table, snapshot, manifest);
  decide_guarantees(table, manifest);
}

Manifest analyze(const db::Session& session, const BoundTable& table, const storage::Snapshot& snapshot,
                 const Manifest* earlier) {
  const std::vector<const storage::FileStats*> known = unchanged_files(table, earlier, snapshot);
  std::vector<LocatedFile> changed;
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (known[i] == nullptr) changed.push_back(inspect_stored_file(session, table, snapshot, snapshot.files()[i]));
  }
  if (!changed.empty()) {
    auto hashing = std::async(std::launch::async, hash_files, session, changed, earlier);
    db::reading_stored_files([&] { count_rows(session, table, changed); });
    const std::vector<std::string> hashes = hashing.get();
    for (std::size_t i = 0; i < changed.size(); ++i) changed[i].stats.entry.sha256 = hashes[i];
  }

  std::vector<storage::FileStats> stats;
  stats.reserve(known.size());
  auto next_changed = changed.begin();
  for (const storage::FileStats* each : known) stats.push_back(each != nullptr ? *each : next_changed++->stats);
  Manifest manifest = manifest_of(table, std::move(stats));
  const bool only_adds =
      earlier != nullptr && !earlier->files.empty() && earlier->files.size() + changed.size() == known.size();
  if (only_adds) manifest.stats = merged_statistics(table, *earlier, summarise_files(session, table, changed));
  compute_statistics(session, table, locate_files(snapshot, manifest), manifest);
  update_derived_fields(table, manifest);
  finish_analysis(session, table, snapshot, manifest);
  return manifest;
}

}  // namespace stipule::engine
