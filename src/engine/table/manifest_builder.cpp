#include "engine/table/manifest_builder.hpp"

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "contract/rule_values.hpp"
#include "engine/table/row_counter.hpp"

namespace stipule::engine {
namespace {

using cel::TypeKind;
using contract::Statistic;
using contract::StatisticMeasure;
using storage::Manifest;

cel::Value stat_value(const Scalar& stat, const cel::Type& type) {
  const auto* text = std::get_if<std::string>(&stat);
  if (type.kind == TypeKind::Bytes && text != nullptr) return {base::unhex(*text).value_or("")};
  return contract::to_rule_value(stat, type).value_or(cel::Value());
}

// The bound is empty if a side has values but no bound, as when a value lies outside its type's range.
std::optional<Scalar> merged_bound(const Statistic& statistic, const Manifest& earlier, const Manifest& added) {
  std::optional<cel::Value> best;
  for (const Manifest* side : {&earlier, &added}) {
    if (side->null_counts().at(statistic.column) == side->row_count) continue;
    const auto stat = side->stats.find(statistic.key);
    const cel::Value value = stat == side->stats.end() ? cel::Value() : stat_value(stat->second, statistic.type);
    if (value.is_null()) return std::nullopt;
    const bool is_min = statistic.measure == StatisticMeasure::Min;
    if (!best || (is_min ? cel::sorts_before(value, *best) : cel::sorts_before(*best, value))) best = value;
  }
  return contract::to_scalar(best.value_or(cel::Value()), statistic.type);
}

void add_counted_statistics(const contract::Contract& contract, Manifest& manifest) {
  const auto share = [&](std::int64_t count) {
    return manifest.row_count == 0 ? 0.0 : static_cast<double>(count) / static_cast<double>(manifest.row_count);
  };
  manifest.stats["row_count"] = manifest.row_count;
  for (const auto& [id, count] : manifest.failures) manifest.stats[contract::pass_rate_key(id)] = 1 - share(count);
  const Counts nulls = contract.statistics.empty() ? Counts() : manifest.null_counts();
  for (const Statistic& statistic : contract.statistics) {
    if (statistic.measure == StatisticMeasure::NullCount) manifest.stats[statistic.key] = nulls.at(statistic.column);
    if (statistic.measure == StatisticMeasure::NullRate)
      manifest.stats[statistic.key] = share(nulls.at(statistic.column));
    if (statistic.measure == StatisticMeasure::Count) manifest.stats[statistic.key] = manifest.row_count;
    if (statistic.measure == StatisticMeasure::Constant) {
      manifest.stats[statistic.key] = contract::to_scalar(statistic.constant, statistic.type);
    }
  }
}

base::Json how_it_is_read(const base::FieldId& field) {
  base::Json parts =
      base::Json::array({field.id, field.name, field.mapped_names, field.type,
                         base::hex(field.initial_default.value_or("")), field.initial_default.has_value()});
  for (const base::FieldId& child : field.children) parts.push_back(how_it_is_read(child));
  return parts;
}

// A commit's id covers its table's schema.
bool has_same_fields(const BoundTable& table, const Manifest& manifest, const storage::Snapshot& snapshot) {
  return (snapshot.commit() && manifest.commit_id == snapshot.commit()->id) ||
         manifest.fields_key == fields_key(table, snapshot);
}

bool describes_file(const storage::FileStats& stats, const storage::Snapshot& snapshot, const storage::DataFile& file) {
  return stats.entry.path == file.path && stats.deletes == file.deletes &&
         snapshot.file_version(file.path) == stats.version;
}

}  // namespace

std::vector<LocatedFile> locate_files(const storage::Snapshot& snapshot, const Manifest& manifest) {
  std::vector<LocatedFile> files;
  files.reserve(manifest.files.size());
  for (const storage::FileStats& file : manifest.files) files.push_back({snapshot.locate(file.entry.path), file});
  return files;
}

void record_failures(storage::FileStats& file, const contract::CheckRule& check, std::int64_t rows) {
  file.entry.flags[manifest_flag(check.id)] = rows == 0 ? kAllPass : rows == file.entry.rows ? "all_fail" : "mixed";
  if (rows > 0) file.failures[check.id] = rows;
}

Manifest manifest_of(const BoundTable& table, std::vector<storage::FileStats> files) {
  const contract::Contract& contract = table.contract();
  Manifest manifest{.contract = contract.name,
                    .contract_hash = contract.contract_hash,
                    .compilation_hash = contract.compilation_hash,
                    .secret_id = table.secret_id(),
                    .files = std::move(files)};
  for (const cel::Field& field : contract.schema) {
    manifest.row_schema.push_back({.name = field.name, .arrow_type = field.type.arrow_name()});
  }
  for (const contract::CheckRule& check : contract.asserts) manifest.failures[check.id] = 0;
  for (const storage::FileStats& file : manifest.files) {
    manifest.row_count += file.entry.rows;
    for (const auto& [id, rows] : file.failures) manifest.failures[id] += rows;
  }
  return manifest;
}

bool reads_previous_count(const contract::Contract& contract) {
  return base::find_by(contract.statistics, &Statistic::measure, StatisticMeasure::PreviousCount) != nullptr;
}

void set_previous_count(const db::Session& session, const BoundTable& table, const storage::Snapshot& snapshot,
                        Manifest& manifest) {
  if (!reads_previous_count(table.contract())) return;
  const auto& commit = snapshot.commit();
  Scalar& previous = manifest.stats[contract::kPreviousCountKey];
  previous = commit ? commit->previous_rows.value_or(manifest.row_count) : manifest.row_count;
  if (commit && commit->operation != storage::kExternalOperation) return;
  const auto before = snapshot.before_last_write();
  if (const auto rows = before ? SnapshotRowCounter(session, table).count(*before) : std::nullopt) {
    previous = *rows;
    return;
  }
  // No history tells what another tool has replaced, but the last manifest does.
  const auto earlier = table.usable_manifest(snapshot, true);
  if (!earlier || (snapshot.format_id() && earlier->commit > commit->number)) return;
  const auto known = earlier->stats.find(contract::kPreviousCountKey);
  const bool has_same_rows =
      earlier->data_hash == storage::data_hash(manifest.files) && earlier->row_count == manifest.row_count;
  previous = has_same_rows && known != earlier->stats.end() ? known->second : Scalar(earlier->row_count);
}

void decide_guarantees(const BoundTable& table, Manifest& manifest) {
  const std::int64_t now = base::now();
  for (const contract::CheckRule& check : table.contract().guarantees) {
    if (check.reads_data_only()) manifest.guarantees[check.id] = {guarantee_holds(check, table, manifest, now), now};
  }
  update_derived_fields(table, manifest);
}

void update_derived_fields(const BoundTable& table, Manifest& manifest) {
  const contract::Contract& contract = table.contract();
  add_counted_statistics(contract, manifest);
  manifest.data_hash = storage::data_hash(manifest.files);
  manifest.breached.clear();
  for (const contract::CheckRule& check : contract.asserts) {
    if (check.on_fail == contract::OnFail::Deny && manifest.failures.at(check.id) > 0)
      manifest.breached.push_back(check.id);
  }
  for (const contract::CheckRule& check : contract.guarantees) {
    const auto decision = manifest.guarantees.find(check.id);
    const bool failed = decision != manifest.guarantees.end() && !decision->second.holds;
    if (check.on_fail == contract::OnFail::Deny && failed) manifest.breached.push_back(check.id);
  }
}

std::map<std::string, Scalar> merged_statistics(const BoundTable& table, const Manifest& earlier,
                                                const Manifest& added) {
  std::map<std::string, Scalar> merged;
  for (const Statistic& statistic : table.contract().statistics) {
    if (statistic.column.empty() || !base::is_any_of(statistic.measure, StatisticMeasure::Min, StatisticMeasure::Max))
      continue;
    if (const auto bound = merged_bound(statistic, earlier, added)) merged[statistic.key] = *bound;
  }
  return merged;
}

std::string fields_key(const BoundTable& table, const storage::Snapshot& snapshot) {
  const auto fields = snapshot.fields();
  if (!fields) return {};
  base::Json read = base::Json::array();
  for (const base::FieldId& field : *fields) {
    if (cel::find_column(table.contract().schema, field.name) != nullptr) read.push_back(how_it_is_read(field));
  }
  return base::sha256_hex(base::compact_json(read)).substr(0, 32);
}

std::vector<const storage::FileStats*> unchanged_files(const BoundTable& table, const Manifest* manifest,
                                                       const storage::Snapshot& snapshot) {
  std::map<std::string_view, const storage::FileStats*> known;
  if (manifest != nullptr && has_same_fields(table, *manifest, snapshot)) {
    for (const storage::FileStats& file : manifest->files) known[file.entry.path] = &file;
  }
  std::vector<const storage::FileStats*> found;
  for (const storage::DataFile& file : snapshot.files()) {
    const auto stats = known.find(file.path);
    found.push_back(stats != known.end() && describes_file(*stats->second, snapshot, file) ? stats->second : nullptr);
  }
  return found;
}

bool describes_files(const BoundTable& table, const Manifest& manifest, const storage::Snapshot& snapshot) {
  return has_same_fields(table, manifest, snapshot) &&
         std::ranges::equal(manifest.files, snapshot.files(), [&](const auto& stats, const storage::DataFile& file) {
           return describes_file(stats, snapshot, file);
         });
}

bool has_all_statistics(const BoundTable& table, const Manifest& manifest) {
  bool complete = true;
  for (const contract::CheckRule& guarantee : table.contract().guarantees) {
    cel::walk(guarantee.tree, [&](const cel::ExprTree& node) {
      if (node->op != cel::ExprOp::Input || node->reads != cel::kReadsDataset) return;
      complete = complete && manifest.stats.contains(node->name.substr(node->name.find('.') + 1));
    });
  }
  return complete;
}

bool guarantee_holds(const contract::CheckRule& guarantee, const BoundTable& table, const Manifest& manifest,
                     std::int64_t now) {
  const auto input = [&](const cel::ExprNode& node) -> cel::Value {
    if (node.name == cel::kSecretInput) return table.row_context().input(node);
    if (node.name == "ctx.now") return {now};
    if (node.name == "dataset.written_at") return {manifest.written_at};
    if (node.name == "dataset.contract_hash") return {manifest.contract_hash};
    return stat_value(manifest.stats.at(node.name.substr(node.name.find('.') + 1)), node.type);
  };
  return cel::fold(guarantee.tree, {.input = input, .call = table.row_context().call})->value.is_true();
}

std::vector<std::string> broken_guarantees(const BoundTable& table, const Manifest& manifest) {
  std::vector<std::string> broken;
  for (const contract::CheckRule& check : table.contract().guarantees) {
    if (check.on_fail != contract::OnFail::Deny || !check.reads_data_only()) continue;
    if (base::contains(manifest.breached, check.id) || !guarantee_holds(check, table, manifest, 0))
      broken.push_back(check.id);
  }
  return broken;
}

Verdict verdict_of(const Manifest& manifest) {
  Verdict verdict{.contract = manifest.contract,
                  .contract_hash = manifest.contract_hash,
                  .compilation_hash = manifest.compilation_hash,
                  .valid = manifest.breached.empty(),
                  .breached = manifest.breached,
                  .row_count = manifest.row_count,
                  .failures = manifest.failures,
                  .stats = manifest.stats,
                  .data_hash = manifest.data_hash};
  for (const auto& [id, decision] : manifest.guarantees) verdict.guarantees[id] = decision.holds;
  return verdict;
}

}  // namespace stipule::engine
