// The parts of facts.hpp that read data.
#include <future>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "contract/values.hpp"
#include "engine/policy/surveyor.hpp"
#include "engine/table/manifest_builder.hpp"
#include "storage/objects.hpp"

namespace stipule::engine {
namespace {

using cel::Kind;
using contract::Measure;
using contract::Statistic;
using storage::Manifest;

// Empty for a statistic that counts give.
std::string aggregate_sql(const Statistic& statistic, cel::SqlWriter& sql, const cel::Facts& facts) {
  if (base::is_any_of(statistic.measure, Measure::NullCount, Measure::NullRate, Measure::Count, Measure::Constant))
    return {};
  if (!statistic.argument) return fmt::format("count(DISTINCT t.{})", cel::quote_name(statistic.column));
  const std::string value = sql.value(cel::fold(statistic.argument, facts));
  const cel::Type& type = statistic.argument->type;
  switch (statistic.measure) {
    case Measure::Distinct: return fmt::format("count(DISTINCT {})", value);
    case Measure::Sum:
      return fmt::format("TRY_CAST(sum({}) AS {})", value, cel::stored_sql_type(cel::ColumnType::holding(type)));
    case Measure::Average: return fmt::format("avg({}) / CAST({} AS DOUBLE)", value, cel::power_of_ten(type.size));
    case Measure::Median: return fmt::format("median(CAST({} AS DOUBLE))", value);
    default: return fmt::format("{}({})", statistic.measure == Measure::Min ? "min" : "max", value);
  }
}

void count_rows(const db::Session& session, const Table& table, std::vector<SurveyedFile>& files) {
  const contract::Contract& contract = table.contract();
  cel::SqlWriter sql(session.constants());
  std::vector<std::string> counts;
  for (const cel::Field& field : contract.schema)
    counts.push_back(fmt::format("count(t.{})", cel::quote_name(field.name)));
  for (const contract::Check& check : contract.asserts) {
    counts.push_back(
        fmt::format("count(CASE WHEN {} THEN 1 END)", sql.value(cel::fold(check.tree, table.row_facts()))));
  }
  std::map<std::int64_t, std::vector<cel::Value>> by_file;
  for (auto& row : session.run(fmt::format("SELECT t.{}, count(*), {} FROM {} GROUP BY 1", kFileNumber,
                                           fmt::join(counts, ", "), all_rows(session, contract.schema, files)))) {
    by_file[row[0].integer()] = row;
  }
  for (std::size_t i = 0; i < files.size(); ++i) {
    FileEntry& entry = files[i].facts.entry;
    const std::vector<cel::Value>& row = by_file[static_cast<std::int64_t>(i)];
    std::size_t at = 1;
    const auto next = [&] { return row.empty() ? 0 : row[at++].integer(); };
    if (next() != entry.rows) {
      fail_invalid("`{}` is damaged: it does not hold the rows that its footer counts", files[i].place.path);
    }
    for (const cel::Field& field : contract.schema) entry.null_counts[field.name] = entry.rows - next();
    for (const contract::Check& check : contract.asserts) note_failures(files[i].facts, check, entry.rows - next());
  }
}

std::vector<std::string> hash_files(const db::Session& session, const std::vector<SurveyedFile>& files,
                                    const Manifest* earlier) {
  std::map<std::string, const storage::FileFacts*> known;
  if (earlier != nullptr) {
    for (const storage::FileFacts& file : earlier->files) known[file.entry.path] = &file;
  }
  std::vector<std::string> hashes;
  for (const SurveyedFile& file : files) {
    session.check_limits();
    const storage::FileFacts* seen = known[file.facts.entry.path];
    hashes.push_back(seen != nullptr && seen->stamp == file.facts.stamp ? seen->entry.sha256
                                                                        : storage::sha256_of(file.place));
  }
  return hashes;
}

}  // namespace

Scalar statistic_value(const cel::Value& value, const cel::Type& type) {
  if (!value.is_null() && base::is_any_of(type.kind, Kind::Timestamp, Kind::Date)) {
    const std::int64_t unit = type.kind == Kind::Date ? base::kMicrosPerDay : 1;
    if (value.integer() < base::kFirstInstant / unit || value.integer() > base::kLastInstant / unit) return {};
  }
  return contract::to_scalar(value, type);
}

db::ParquetFacts read_footer(const db::Session& session, const Table& table, const storage::Snapshot& snapshot,
                             const storage::DataFile& file) {
  const base::Place place = snapshot.place(file.path);
  if (!snapshot.stamp(file.path)) {
    fail_invalid("`{}` is part of `{}`, but is missing; put it back, or overwrite the table",
                 base::printable(place.path), table.contract().name);
  }
  if (is_local(place.path) && !base::is_regular_file(place.path))
    fail_invalid("`{}` is not a regular file", base::printable(place.path));
  reach(session, place);
  return db::inspect_place(session, place);
}

SurveyedFile inspect(const db::Session& session, const Table& table, const storage::Snapshot& snapshot,
                     const storage::DataFile& file) {
  const base::Stamp stamp = snapshot.stamp(file.path).value_or(base::Stamp());
  const db::ParquetFacts footer = read_footer(session, table, snapshot, file);
  const Fit fit = table.fit(file.path, footer);
  if (!fit.fault.empty()) table.fail_misfit(file.path, fit);
  return {snapshot.place(file.path),
          {.entry = {.path = file.path,
                     .rows = footer.rows,
                     .bytes = stamp.bytes,
                     .contract_hash = file.sha256.empty() ? "" : footer.contract_hash},
           .stamp = stamp,
           .partition = fit.constants,
           .stored_types = fit.stored_types}};
}

void measure(const db::Session& session, const Table& table, const std::vector<SurveyedFile>& files,
             Manifest& manifest) {
  const contract::Contract& contract = table.contract();
  cel::SqlWriter sql(session.constants());
  std::vector<const Statistic*> wanted;
  std::vector<std::string> aggregates;
  for (const Statistic& statistic : contract.statistics) {
    std::string aggregate = aggregate_sql(statistic, sql, table.row_facts());
    if (aggregate.empty()) continue;
    wanted.push_back(&statistic);
    aggregates.push_back(std::move(aggregate));
  }
  if (wanted.empty()) return;
  const auto values = session.run(
      fmt::format("SELECT {} FROM {}", fmt::join(aggregates, ", "), all_rows(session, contract.schema, files)));
  for (std::size_t i = 0; i < wanted.size(); ++i)
    manifest.stats[wanted[i]->key] = statistic_value(values[0][i], wanted[i]->type);
}

Manifest summarise(const db::Session& session, const Table& table, const std::vector<SurveyedFile>& files) {
  std::vector<storage::FileFacts> facts;
  facts.reserve(files.size());
  for (const SurveyedFile& file : files) facts.push_back(file.facts);
  Manifest manifest = manifest_of(table, std::move(facts));
  measure(session, table, files, manifest);
  conclude(table, manifest);
  return manifest;
}

Manifest survey(const db::Session& session, const Table& table, const storage::Snapshot& snapshot,
                const Manifest* earlier) {
  std::vector<SurveyedFile> files;
  for (const storage::DataFile& file : snapshot.files()) files.push_back(inspect(session, table, snapshot, file));
  auto hashing = std::async(std::launch::async, hash_files, session, files, earlier);
  count_rows(session, table, files);
  const std::vector<std::string> hashes = hashing.get();
  for (std::size_t i = 0; i < files.size(); ++i) files[i].facts.entry.sha256 = hashes[i];

  Manifest manifest = summarise(session, table, files);
  if (const auto& commit = snapshot.commit()) {
    manifest.commit = commit->number;
    manifest.commit_id = commit->id;
  }
  manifest.written_at = last_write_time(snapshot);
  decide_guarantees(table, manifest);
  return manifest;
}

}  // namespace stipule::engine
