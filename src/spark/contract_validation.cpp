#include "engine/constraints/key_verdict.hpp"
#include "engine/constraints/key_resolution.hpp"
#include "spark/stored_keys.hpp"

namespace stipule::spark {
namespace {

using contract::KeyKind;

std::vector<Violation> count_keys(Engine::State& state, const Cluster& cluster, const db::Session& session,
                                  const engine::Table& table, const engine::Dataset& dataset) {
  const contract::Contract& contract = table.contract();
  StoredKeys stored(state, session);
  Job job;
  Names counts;
  std::vector<Violation> broken;
  for (const contract::Key& key : engine::resolved_keys(state.workspace, contract)) {
    broken.push_back({key.id});
    counts.push_back(about_rule(contract, key.id, [&] {
      const Keyed own = stored.own(job, table, dataset.snapshot, key.columns);
      if (key.kind != KeyKind::Foreign) return repeated_rows(own, key.kind == KeyKind::Primary);
      return orphan_rows(own, key.is_self_reference ? stored.own(job, table, dataset.snapshot, key.parent_columns)
                                                    : stored.parent(job, contract, key));
    }));
  }
  if (broken.empty()) return broken;
  const auto found = collect(cluster, job, counts, "VALUES (1)").at(0);
  for (std::size_t i = 0; i < broken.size(); ++i) broken[i].rows = count_of(found.at(i));
  return broken;
}

}  // namespace

Verdict validate(Engine& engine, const std::string& name, const Cluster& cluster) {
  Engine::State& state = *engine.state();
  const engine::Table table(state.workspace, state.workspace.require(name));
  check_settings(cluster);
  const db::Session session = state.session({});
  const auto surveyor = [&](const storage::Snapshot& snapshot, const storage::Manifest* earlier) {
    return survey(cluster, session, table, snapshot, earlier, Counting::AllRows);
  };
  const auto add_keys = [&](const engine::Dataset& dataset, Verdict& verdict) {
    engine::add_key_failures(count_keys(state, cluster, session, table, dataset), verdict);
  };
  return about_contract(table.contract(), [&] { return engine::validate(table, surveyor, add_keys); });
}

}  // namespace stipule::spark
