#include "spark/cluster_analyze.hpp"

#include <ranges>

#include "base/strings.hpp"
#include "engine/table/manifest_builder.hpp"
#include "spark/statistic_aggregates.hpp"
#include "storage/objects.hpp"

namespace stipule::spark {
namespace {

using storage::FileFacts;
using storage::Manifest;

// Spark holds a file in memory to hash it, so a larger one is streamed through this process.
constexpr std::int64_t kLargestHashedThere = std::int64_t{128} << 20U;

// Spark finds a column by its name, and an Iceberg table by its id.
void require_same_names(const db::Session& session, base::Place place, const db::ParquetFacts& by_ids) {
  place.fields.reset();
  if (db::inspect_place(session, place).columns != by_ids.columns)
    throw Beyond("a file has a column that its Iceberg table has since renamed or dropped");
}

class Survey {
 public:
  Survey(const Cluster& cluster, const db::Session& session, const engine::Table& table,
         const storage::Snapshot& snapshot)
      : cluster_(cluster),
        session_(session),
        table_(table),
        contract_(table.contract()),
        stored_(stored_files(session, table, snapshot)) {}

  Manifest run(const Manifest* earlier, Counting counting) {
    const std::vector<std::size_t> fresh = keep_unchanged(earlier);
    if (!fresh.empty()) count_each(fresh);
    if (!fresh.empty()) hash_each(fresh);
    std::vector<FileFacts> facts;
    facts.reserve(stored_.surveyed.size());
    for (const engine::SurveyedFile& file : stored_.surveyed) facts.push_back(file.facts);
    Manifest manifest = engine::manifest_of(table_, std::move(facts));
    const bool recounts = counting == Counting::AllRows && fresh.size() < stored_.files.size();
    // Counting file by file costs more, so it is done only if the totals show that a kept count is wrong.
    if (measure(manifest, recounts)) return manifest;
    for (engine::SurveyedFile& file : stored_.surveyed) file.facts.failures.clear();
    return run(nullptr, counting);
  }

 private:
  // Gives the numbers of the other files.
  std::vector<std::size_t> keep_unchanged(const Manifest* earlier) {
    std::map<std::string, const FileFacts*> known;
    if (earlier != nullptr) {
      for (const FileFacts& file : earlier->files) known[file.entry.path] = &file;
    }
    std::vector<std::size_t> fresh;
    for (std::size_t i = 0; i < stored_.surveyed.size(); ++i) {
      FileFacts& file = stored_.surveyed[i].facts;
      const FileFacts* seen = known[file.entry.path];
      if (seen != nullptr && seen->stamp == file.stamp) {
        file = *seen;
      } else {
        fresh.push_back(i);
      }
    }
    return fresh;
  }

  static std::map<std::string, TextRows::value_type> by_path(TextRows rows) {
    std::map<std::string, TextRows::value_type> found;
    for (auto& row : rows) found[row.at(0).value_or("")] = {row.begin() + 1, row.end()};
    return found;
  }

  void count_each(const std::vector<std::size_t>& numbers) {
    RuleWriter sql(contract_, table_.row_facts());
    Names counts = {fmt::format("t.{}", kPathColumn), "count(*)"};
    for (const cel::Field& field : contract_.schema) {
      if (has_type(field.type)) counts.push_back(fmt::format("count({})", sql.column(field)));
    }
    for (const contract::Check& check : contract_.asserts) counts.push_back(sql.failures(check));
    std::vector<File> files;
    files.reserve(numbers.size());
    for (const std::size_t i : numbers) files.push_back(stored_.files[i]);
    Job job;
    const std::string rows = read_files(job, sql.columns_read(), files, true);
    auto found = by_path(collect(cluster_, job, counts, fmt::format("{} AS t GROUP BY t.{}", rows, kPathColumn)));
    for (const std::size_t i : numbers) {
      FileFacts& file = stored_.surveyed[i].facts;
      const auto& row = found[reported_path(stored_.files[i].url)];
      std::size_t at = 0;
      const auto next = [&] { return row.empty() ? 0 : count_of(row.at(at++)); };
      if (next() != file.entry.rows)
        fail_invalid("Spark does not find in `{}` the rows that its footer counts",
                     base::printable(stored_.files[i].url));
      for (const cel::Field& field : contract_.schema)
        file.entry.null_counts[field.name] = file.entry.rows - (has_type(field.type) ? next() : values_in(i, field));
      for (const contract::Check& check : contract_.asserts) engine::note_failures(file, check, next());
    }
  }

  // A manifest has the nulls of every column, also of one that Spark cannot read.
  [[nodiscard]] std::int64_t values_in(std::size_t file, const cel::Field& column) const {
    const std::string rows = engine::all_rows(session_, {column}, {stored_.surveyed[file]});
    return session_.run(fmt::format("SELECT count(t.{}) FROM {}", cel::quote_name(column.name), rows))[0][0].integer();
  }

  void hash_each(const std::vector<std::size_t>& numbers) {
    const auto is_small = [&](std::size_t i) { return stored_.surveyed[i].facts.entry.bytes <= kLargestHashedThere; };
    Names urls;
    for (const std::size_t i : numbers) {
      if (is_small(i)) urls.push_back(stored_.files[i].url);
    }
    auto found = by_path(urls.empty() ? TextRows() : cluster_.collect(hash_files(urls)));
    for (const std::size_t i : numbers) {
      engine::SurveyedFile& file = stored_.surveyed[i];
      const auto& row = found[reported_path(stored_.files[i].url)];
      if (is_small(i) && (row.empty() || !row[0]))
        fail(ErrorKind::Execution, "Spark gave no hash of `{}`", base::printable(stored_.files[i].url));
      file.facts.entry.sha256 = is_small(i) ? *row[0] : storage::sha256_of(file.place);
    }
  }

  // Adds the statistics. False if the rows are counted again, and the manifest's counts are not theirs.
  bool measure(Manifest& manifest, bool recounts) const {
    RuleWriter sql(contract_, table_.row_facts());
    Names values = {"count(*)"};
    std::vector<std::int64_t> expected = {manifest.row_count};
    for (const contract::Check& check : recounts ? contract_.asserts : std::vector<contract::Check>()) {
      values.push_back(sql.failures(check));
      expected.push_back(manifest.failures.at(check.id));
    }
    const Statistics statistics(contract_, sql, values);
    if (!recounts && values.size() == 1) return true;
    Job job;
    const std::string rows = read_files(job, sql.columns_read(), stored_.files);
    const auto found = collect(cluster_, job, values, rows + " AS t").at(0);
    statistics.read(found, manifest);
    const bool agrees = std::ranges::equal(expected, found | std::views::take(expected.size()), {}, {}, count_of);
    if (!agrees && !recounts) fail_invalid("Spark does not find in `{}` the rows that were counted", contract_.name);
    return agrees;
  }

  const Cluster& cluster_;
  const db::Session& session_;
  const engine::Table& table_;
  const contract::Contract& contract_;
  StoredFiles stored_;
};

}  // namespace

StoredFiles stored_files(const db::Session& session, const engine::Table& table, const storage::Snapshot& snapshot) {
  StoredFiles stored;
  for (const storage::DataFile& file : snapshot.files()) {
    const base::Place place = snapshot.place(file.path);
    const std::string url = url_of(place);
    const engine::SurveyedFile& surveyed =
        stored.surveyed.emplace_back(engine::inspect(session, table, snapshot, file));
    stored.files.push_back({url, engine::read_footer(session, table, snapshot, file), surveyed.facts.partition});
    if (place.fields) require_same_names(session, place, stored.files.back().footer);
  }
  return stored;
}

Manifest survey(const Cluster& cluster, const db::Session& session, const engine::Table& table,
                const storage::Snapshot& snapshot, const Manifest* earlier, Counting counting) {
  Manifest manifest = Survey(cluster, session, table, snapshot).run(earlier, counting);
  engine::conclude(table, manifest);
  if (const auto& commit = snapshot.commit()) {
    manifest.commit = commit->number;
    manifest.commit_id = commit->id;
  }
  manifest.written_at = last_write_time(snapshot);
  engine::decide_guarantees(table, manifest);
  return manifest;
}

}  // namespace stipule::spark
