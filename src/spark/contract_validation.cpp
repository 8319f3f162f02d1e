// spark::validate: a contract's verdict, with the rows and keys counted by the cluster.
#include "engine/constraints/key_resolution.hpp"
#include "engine/constraints/key_verdict.hpp"
#include "spark/stored_keys.hpp"

namespace stipule::spark {
namespace {

using contract::KeyKind;

std::vector<Violation> count_keys(const InternalApi& api, const Cluster& cluster, const db::Session& session,
                                  const engine::BoundTable& table, const engine::Dataset& dataset) {
  const contract::Contract& contract = table.contract();
  StoredKeys stored(api.workspace(), session);
  Job job;
  StringList counts;
  std::vector<Violation> broken;
  for (const contract::KeyConstraint& key : engine::resolved_keys(api.workspace(), contract)) {
    broken.push_back({key.id});
    counts.push_back(with_rule_context(contract, key.id, [&] {
      const KeySource source = stored.scan(job, table, dataset.snapshot, key.columns);
      if (key.kind != KeyKind::Foreign) return repeated_rows(source, key.kind == KeyKind::Primary);
      return orphan_rows(source, key.is_self_reference ? stored.scan(job, table, dataset.snapshot, key.parent_columns)
                                                       : stored.scan_parent(job, contract, key));
    }));
  }
  if (broken.empty()) return broken;
  const auto found = collect(cluster, job, counts, "VALUES (1)").at(0);
  for (std::size_t i = 0; i < broken.size(); ++i) broken[i].rows = count_of(found.at(i));
  return broken;
}

}  // namespace

Verdict validate(Engine& engine, const std::string& name, const Cluster& cluster) {
  const InternalApi api(engine);
  const engine::BoundTable table = api.open_table(name);
  check_settings(cluster);
  const db::Session session = api.open_session();
  const auto analyzer = [&](const engine::BoundTable& /*table*/, const storage::Snapshot& snapshot,
                            const storage::Manifest* earlier) {
    return analyze(cluster, session, table, snapshot, earlier, RecountScope::AllRows);
  };
  const auto add_keys = [&](const engine::Dataset& dataset, Verdict& verdict) {
    engine::add_key_failures(count_keys(api, cluster, session, table, dataset), verdict);
  };
  return with_contract_context(table.contract(), [&] { return engine::validate(table, analyzer, add_keys); });
}

}  // namespace stipule::spark
