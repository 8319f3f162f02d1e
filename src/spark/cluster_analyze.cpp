#include "spark/cluster_analyze.hpp"

#include <ranges>

#include "base/strings.hpp"
#include "engine/table/manifest_builder.hpp"
#include "io/object_store.hpp"
#include "spark/statistic_aggregates.hpp"

namespace stipule::spark {
namespace {

using storage::FileStats;
using storage::Manifest;

// Spark holds a file in memory to hash it, so a larger one is streamed through this process.
constexpr std::int64_t kLargestHashedOnCluster = std::int64_t{128} << 20U;

// Spark is given the file's own name for each column, and knows nothing else of its table.
void require_plain_reading(const db::Session& session, const cel::Schema& schema, base::FileLocation location,
                           const SparkFile& file) {
  if (file.footer.deleted_rows > 0)
    throw UnsupportedOnSpark(
        "a file has rows that its table has deleted; `stipule compact`, or the table's own tool, rewrites it");
  location.fields = nullptr;
  location.deletes = nullptr;
  const cel::Schema plain = db::inspect_file(session, location).columns;
  for (const cel::Field& wanted : schema) {
    const cel::Field* column = cel::find_column(file.footer.columns, wanted.name);
    if (column == nullptr || file.constants.contains(wanted.name)) continue;
    const auto name = file.footer.stored_names.find(column->name);
    if (name == file.footer.stored_names.end()) throw UnsupportedOnSpark("a file lacks a column that has a default");
    if (const cel::Field* stored = cel::find_column(plain, name->second);
        stored == nullptr || stored->type != column->type)
      throw UnsupportedOnSpark("a file has a struct whose members its table has since changed");
  }
}

class ClusterAnalysis {
 public:
  ClusterAnalysis(const Cluster& cluster, const db::Session& session, const engine::BoundTable& table,
                  const storage::Snapshot& snapshot)
      : cluster_(cluster),
        session_(session),
        table_(table),
        contract_(table.contract()),
        snapshot_(snapshot),
        stored_(stored_files(session, table, snapshot)) {}

  Manifest run(const Manifest* earlier, RecountScope scope) {
    const std::vector<std::size_t> changed = keep_unchanged(earlier);
    if (!changed.empty()) count_each(changed);
    if (!changed.empty()) hash_each(changed);
    std::vector<FileStats> stats;
    stats.reserve(stored_.located.size());
    for (const engine::LocatedFile& file : stored_.located) stats.push_back(file.stats);
    Manifest manifest = engine::manifest_of(table_, std::move(stats));
    const bool recounts = scope == RecountScope::AllRows && changed.size() < stored_.files.size();
    // Counting file by file costs more, so it is done only if the totals show that a kept count is wrong.
    if (compute_statistics(manifest, recounts)) return manifest;
    for (engine::LocatedFile& file : stored_.located) file.stats.failures.clear();
    return run(nullptr, scope);
  }

 private:
  // Keeps the statistics of the files that have not changed. Gives the numbers of the others.
  std::vector<std::size_t> keep_unchanged(const Manifest* earlier) {
    const std::vector<const FileStats*> known = engine::unchanged_files(table_, earlier, snapshot_);
    std::vector<std::size_t> changed;
    for (std::size_t i = 0; i < known.size(); ++i) {
      if (known[i] != nullptr) {
        stored_.located[i].stats = *known[i];
      } else {
        changed.push_back(i);
      }
    }
    return changed;
  }

  static std::map<std::string, TextRows::value_type> by_path(TextRows rows) {
    std::map<std::string, TextRows::value_type> found;
    for (auto& row : rows) found[row.at(0).value_or("")] = {row.begin() + 1, row.end()};
    return found;
  }

  void count_each(const std::vector<std::size_t>& numbers) {
    RuleWriter sql(contract_, table_.row_context());
    StringList counts = {fmt::format("t.{}", kPathColumn), "count(*)"};
    for (const cel::Field& field : contract_.schema) {
      if (has_spark_type(field.type)) counts.push_back(fmt::format("count({})", sql.column(field)));
    }
    for (const contract::CheckRule& check : contract_.asserts) counts.push_back(sql.failures(check));
    std::vector<SparkFile> files;
    files.reserve(numbers.size());
    for (const std::size_t i : numbers) files.push_back(stored_.files[i]);
    Job job;
    const std::string rows = read_files(job, sql.columns_read(), files, true);
    auto found = by_path(collect(cluster_, job, counts, fmt::format("{} AS t GROUP BY t.{}", rows, kPathColumn)));
    for (const std::size_t i : numbers) {
      FileStats& file = stored_.located[i].stats;
      const auto& row = found[reported_path(stored_.files[i].url)];
      std::size_t at = 0;
      const auto next = [&] { return row.empty() ? 0 : count_of(row.at(at++)); };
      if (next() != file.entry.rows)
        fail_state("Spark does not find in `{}` the rows that its footer counts",
                   base::printable(stored_.files[i].url));
      for (const cel::Field& field : contract_.schema)
        file.entry.null_counts[field.name] =
            file.entry.rows - (has_spark_type(field.type) ? next() : values_in(i, field));
      for (const contract::CheckRule& check : contract_.asserts) engine::record_failures(file, check, next());
    }
  }

  // A manifest has the nulls of every column, also of one that Spark cannot read.
  [[nodiscard]] std::int64_t values_in(std::size_t file, const cel::Field& column) const {
    const engine::SqlRelation rows = engine::scan_files(session_, {column}, {stored_.located[file]});
    return session_.run(fmt::format("SELECT count(t.{}) FROM {}", cel::quote_name(column.name), rows))[0][0].integer();
  }

  void hash_each(const std::vector<std::size_t>& numbers) {
    const auto is_small = [&](std::size_t i) {
      return stored_.located[i].stats.entry.bytes <= kLargestHashedOnCluster;
    };
    StringList urls;
    for (const std::size_t i : numbers) {
      if (is_small(i)) urls.push_back(stored_.files[i].url);
    }
    auto found = by_path(urls.empty() ? TextRows() : cluster_.collect(hash_files(urls)));
    for (const std::size_t i : numbers) {
      engine::LocatedFile& file = stored_.located[i];
      const auto& row = found[reported_path(stored_.files[i].url)];
      if (is_small(i) && (row.empty() || !row[0]))
        fail(ErrorCode::Execution, "Spark gave no hash of `{}`", base::printable(stored_.files[i].url));
      file.stats.entry.sha256 = is_small(i) ? *row[0] : io::sha256_of(file.location);
    }
  }

  // Adds the statistics. Gives false if a recount disagrees with the manifest's counts.
  bool compute_statistics(Manifest& manifest, bool recounts) const {
    RuleWriter sql(contract_, table_.row_context());
    StringList values = {"count(*)"};
    std::vector<std::int64_t> expected = {manifest.row_count};
    for (const contract::CheckRule& check : recounts ? contract_.asserts : std::vector<contract::CheckRule>()) {
      values.push_back(sql.failures(check));
      expected.push_back(manifest.failures.at(check.id));
    }
    const StatisticAggregates statistics(contract_, sql, values);
    if (!recounts && values.size() == 1) return true;
    Job job;
    const std::string rows = read_files(job, sql.columns_read(), stored_.files);
    const auto found = collect(cluster_, job, values, rows + " AS t").at(0);
    statistics.read(found, manifest);
    const bool agrees = std::ranges::equal(expected, found | std::views::take(expected.size()), {}, {}, count_of);
    if (!agrees && !recounts) fail_state("Spark does not find in `{}` the rows that were counted", contract_.name);
    return agrees;
  }

  const Cluster& cluster_;
  const db::Session& session_;
  const engine::BoundTable& table_;
  const contract::Contract& contract_;
  const storage::Snapshot& snapshot_;
  StoredFiles stored_;
};

}  // namespace

StoredFiles stored_files(const db::Session& session, const engine::BoundTable& table,
                         const storage::Snapshot& snapshot) {
  StoredFiles stored;
  for (const storage::DataFile& file : snapshot.files()) {
    const base::FileLocation location = snapshot.locate(file.path);
    const std::string url = url_of(location);
    const engine::LocatedFile& located =
        stored.located.emplace_back(engine::inspect_stored_file(session, table, snapshot, file));
    stored.files.push_back({url, engine::read_footer(session, table, snapshot, file), located.stats.partition});
    if (location.fields) require_plain_reading(session, table.contract().schema, location, stored.files.back());
  }
  return stored;
}

Manifest analyze(const Cluster& cluster, const db::Session& session, const engine::BoundTable& table,
                 const storage::Snapshot& snapshot, const Manifest* earlier, RecountScope scope) {
  Manifest manifest = ClusterAnalysis(cluster, session, table, snapshot).run(earlier, scope);
  engine::update_derived_fields(table, manifest);
  engine::finish_analysis(session, table, snapshot, manifest);
  return manifest;
}

}  // namespace stipule::spark
