// The parts of facts.hpp that read data.
#include <future>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "contract/values.hpp"
#include "db/input.hpp"
#include "engine/facts.hpp"

namespace stipule::engine {
namespace {

using contract::Measure;
using contract::Statistic;
using rules::Kind;
using storage::Manifest;

constexpr std::string_view kFileNumber = "_stipule_file";

// All the files as one table `t`, with each row's file number beside its columns.
std::string all_rows(const db::Session& session, const rules::Schema& schema, const std::vector<SurveyedFile>& files) {
  rules::Schema numbered = schema;
  numbered.push_back({std::string(kFileNumber), rules::ColumnType::of(rules::Storage::Int, 64)});
  std::map<std::set<std::string>, FileGroup> groups;
  for (std::size_t i = 0; i < files.size(); ++i) {
    storage::FileFacts facts = files[i].facts;
    facts.partition[std::string(kFileNumber)] = std::to_string(i);
    groups.try_emplace(partition_columns(facts), numbered, facts.partition).first->second.add(files[i].path, facts);
  }
  if (groups.empty()) groups.try_emplace({}, numbered, storage::Partition());
  std::vector<std::string> names;
  for (const rules::Field& field : numbered) names.push_back(rules::quote_name(field.name));
  std::vector<std::string> selects;
  selects.reserve(groups.size());
  for (auto& [columns, group] : groups) {
    selects.push_back(fmt::format("SELECT {} FROM {}", fmt::join(names, ", "), session.table(std::move(group.files))));
  }
  return fmt::format("({}) AS t", fmt::join(selects, " UNION ALL "));
}

// Empty for a statistic that counts give.
std::string aggregate_sql(const Statistic& statistic, rules::SqlWriter& sql, const rules::Facts& facts) {
  if (base::is_any_of(statistic.measure, Measure::NullCount, Measure::NullRate, Measure::Count, Measure::Constant))
    return {};
  if (!statistic.argument) return fmt::format("count(DISTINCT t.{})", rules::quote_name(statistic.column));
  const std::string value = sql.value(rules::fold(statistic.argument, facts));
  const rules::Type& type = statistic.argument->type;
  switch (statistic.measure) {
    case Measure::Distinct: return fmt::format("count(DISTINCT {})", value);
    case Measure::Sum:
      return fmt::format("TRY_CAST(sum({}) AS {})", value, rules::stored_sql_type(rules::ColumnType::holding(type)));
    case Measure::Average: return fmt::format("avg({}) / CAST({} AS DOUBLE)", value, rules::power_of_ten(type.size));
    case Measure::Median: return fmt::format("median(CAST({} AS DOUBLE))", value);
    default: return fmt::format("{}({})", statistic.measure == Measure::Min ? "min" : "max", value);
  }
}

// A time outside the years 1 to 9999, such as infinity, is no value that a guarantee could hold on.
Scalar statistic_value(const rules::Value& value, const rules::Type& type) {
  if (!value.is_null() && base::is_any_of(type.kind, Kind::Timestamp, Kind::Date)) {
    const std::int64_t unit = type.kind == Kind::Date ? base::kMicrosPerDay : 1;
    if (value.integer() < base::kFirstInstant / unit || value.integer() > base::kLastInstant / unit) return {};
  }
  return contract::to_scalar(value, type);
}

SurveyedFile inspect(const db::Session& session, const Table& table, const storage::DataFile& file) {
  const base::Path path = table.binding().path_of(file.path);
  const auto stamp = base::stamp(path);
  if (!stamp) {
    fail_invalid("`{}` is part of `{}`, but is missing; put it back, or overwrite the table",
                 base::printable(path.string()), table.contract().name);
  }
  if (!base::is_regular_file(path)) fail_invalid("`{}` is not a regular file", base::printable(path.string()));
  const db::ParquetFacts footer = db::inspect_parquet(session, path);
  return {path,
          {.entry = {.path = file.path,
                     .rows = footer.rows,
                     .bytes = stamp->bytes,
                     .contract_hash = file.sha256.empty() ? "" : footer.contract_hash},
           .stamp = *stamp,
           .partition = table.check_fits(file.path, footer.columns, footer.untyped)}};
}

Counts count_rows(const db::Session& session, const Table& table, std::vector<SurveyedFile>& files) {
  const contract::Contract& contract = table.contract();
  rules::SqlWriter sql(session.constants());
  std::vector<std::string> counts;
  for (const rules::Field& field : contract.schema)
    counts.push_back(fmt::format("count(t.{})", rules::quote_name(field.name)));
  for (const contract::Check& check : contract.asserts) {
    counts.push_back(
        fmt::format("count(CASE WHEN {} THEN 1 END)", sql.value(rules::fold(check.tree, table.row_facts()))));
  }
  std::map<std::int64_t, std::vector<rules::Value>> by_file;
  for (auto& row : session.run(fmt::format("SELECT t.{}, count(*), {} FROM {} GROUP BY 1", kFileNumber,
                                           fmt::join(counts, ", "), all_rows(session, contract.schema, files)))) {
    by_file[row[0].integer()] = row;
  }
  Counts failures;
  for (const contract::Check& check : contract.asserts) failures[check.id] = 0;
  for (std::size_t i = 0; i < files.size(); ++i) {
    FileEntry& entry = files[i].facts.entry;
    const std::vector<rules::Value>& row = by_file[static_cast<std::int64_t>(i)];
    std::size_t at = 1;
    const auto next = [&] { return row.empty() ? 0 : row[at++].integer(); };
    if (next() != entry.rows) {
      fail_invalid("`{}` is damaged: it does not hold the rows that its footer counts", files[i].path.string());
    }
    for (const rules::Field& field : contract.schema) entry.null_counts[field.name] = entry.rows - next();
    for (const contract::Check& check : contract.asserts) {
      const std::int64_t failed = entry.rows - next();
      entry.flags["_c_" + check.id] = flag_state(failed, entry.rows);
      failures[check.id] += failed;
    }
  }
  return failures;
}

std::vector<std::string> hash_files(const db::Session& session, const std::vector<SurveyedFile>& files,
                                    const std::optional<Manifest>& earlier) {
  std::map<std::string, const storage::FileFacts*> known;
  if (earlier) {
    for (const storage::FileFacts& file : earlier->files) known[file.entry.path] = &file;
  }
  std::vector<std::string> hashes;
  for (const SurveyedFile& file : files) {
    session.check_limits();
    const storage::FileFacts* seen = known[file.facts.entry.path];
    hashes.push_back(seen != nullptr && seen->stamp == file.facts.stamp ? seen->entry.sha256
                                                                        : base::hash_file(file.path));
  }
  return hashes;
}

}  // namespace

Manifest summarise(const db::Session& session, const Table& table, const std::vector<SurveyedFile>& files,
                   const Counts& failures) {
  const contract::Contract& contract = table.contract();
  Manifest manifest{.contract = contract.name,
                    .contract_hash = contract.contract_hash,
                    .compilation_hash = contract.compilation_hash,
                    .secret_id = table.secret_id(),
                    .failures = failures};
  for (const rules::Field& field : contract.schema) {
    manifest.row_schema.push_back({.name = field.name, .arrow_type = field.type.arrow_name()});
  }
  for (const SurveyedFile& file : files) {
    manifest.files.push_back(file.facts);
    manifest.row_count += file.facts.entry.rows;
  }
  rules::SqlWriter sql(session.constants());
  std::vector<const Statistic*> wanted;
  std::vector<std::string> aggregates;
  for (const Statistic& statistic : contract.statistics) {
    std::string aggregate = aggregate_sql(statistic, sql, table.row_facts());
    if (aggregate.empty()) continue;
    wanted.push_back(&statistic);
    aggregates.push_back(std::move(aggregate));
  }
  if (!wanted.empty()) {
    const auto values = session.run(
        fmt::format("SELECT {} FROM {}", fmt::join(aggregates, ", "), all_rows(session, contract.schema, files)));
    for (std::size_t i = 0; i < wanted.size(); ++i)
      manifest.stats[wanted[i]->key] = statistic_value(values[0][i], wanted[i]->type);
  }
  conclude(table, manifest);
  return manifest;
}

Manifest survey(const db::Session& session, const Table& table, const storage::Snapshot& snapshot,
                const std::optional<Manifest>& earlier) {
  std::vector<SurveyedFile> files;
  for (const storage::DataFile& file : snapshot.files()) files.push_back(inspect(session, table, file));
  auto hashing = std::async(std::launch::async, hash_files, session, files, std::cref(earlier));
  const Counts failures = count_rows(session, table, files);
  const std::vector<std::string> hashes = hashing.get();
  std::int64_t newest_file = 0;
  for (std::size_t i = 0; i < files.size(); ++i) {
    files[i].facts.entry.sha256 = hashes[i];
    newest_file = std::max(newest_file, files[i].facts.stamp.modified_ns / 1000);
  }

  Manifest manifest = summarise(session, table, files, failures);
  const std::optional<storage::Commit>& commit = snapshot.commit();
  if (commit) {
    manifest.commit = commit->number;
    manifest.commit_id = commit->id;
  }
  manifest.written_at = commit && commit->written_at ? *commit->written_at : newest_file;
  const std::int64_t now = base::now();
  for (const contract::Check& check : table.contract().guarantees) {
    if (check.reads_data_only()) manifest.guarantees[check.id] = {guarantee_holds(check, table, manifest, now), now};
  }
  conclude(table, manifest);
  return manifest;
}

}  // namespace stipule::engine
