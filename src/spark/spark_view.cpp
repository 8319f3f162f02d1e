// A caller's view on Spark. It passes the engine's one door first, and is audited before it is handed over.
#include <ranges>

#include "base/strings.hpp"
#include "engine/audit/audit_log.hpp"
#include "spark/cluster_analyze.hpp"
#include "spark/subquery.hpp"
#include "spark/expression_writer.hpp"

namespace stipule::spark {
namespace {

using contract::Contract;

class ViewWriter {
 public:
  ViewWriter(const engine::Table& table, const engine::Dataset& dataset, cel::Facts facts, const Names& shapes)
      : table_(table), contract_(table.contract()), dataset_(dataset), facts_(std::move(facts)) {
    facts_.secret_suffix = table.secret_id();
    for (const contract::Shape& shape : contract_.shapes) {
      if (base::contains(shapes, shape.id)) samples_.emplace_back(shape.id, sample_of(contract_, shape));
    }
  }

  Job write(const std::vector<File>& files, bool hides_order) {
    const auto stored = table_.stored_columns();
    std::map<std::set<std::string>, std::vector<File>> groups;
    for (std::size_t i = 0; i < files.size(); ++i) {
      std::set<std::string> trusted;
      for (const std::string& name : dataset_.snapshot->files()[i].calculations) {
        const bool is_there = cel::find_column(files[i].footer.columns, name) != nullptr;
        if (is_there && dataset_.is_intact(i) && stored.contains(name)) trusted.insert(name);
      }
      groups[trusted].push_back(files[i]);
    }
    // With no files, no stored column is read, and none is lacking.
    if (groups.empty()) groups.try_emplace({std::views::keys(stored).begin(), std::views::keys(stored).end()});
    Job job;
    Names selects;
    for (const auto& [trusted, group] : groups) selects.push_back(select(job, trusted, group));
    job.sql = sealed(fmt::to_string(fmt::join(selects, " UNION ALL ")));
    if (hides_order) {
      Names keys;
      keys.reserve(contract_.exposed.size());
      for (const contract::Exposed& column : contract_.exposed) keys.push_back("seen." + quote_name(column.name));
      job.sql = sealed(fmt::format("{} ORDER BY {}", job.sql, fmt::join(keys, ", ")));
    }
    return job;
  }

 private:
  std::string select(Job& job, const std::set<std::string>& trusted, const std::vector<File>& files) {
    RuleWriter sql(contract_, facts_, trusted);
    Names conditions;
    for (const contract::Check& check : contract_.admits) conditions.push_back(sql.holds(check.id, check.tree));
    for (const auto& [id, keeps] : samples_) conditions.push_back(sql.holds(id, keeps));
    for (const contract::Check& check : contract_.asserts) {
      if (check.bars_rows()) conditions.push_back(sql.holds(check.id, check.tree));
    }
    const Names columns = sql.exposed_columns();
    return fmt::format("SELECT {} FROM {} AS t WHERE {}", fmt::join(columns, ", "),
                       read_files(job, sql.columns_read(), files), all_of(conditions));
  }

  const engine::Table& table_;
  const Contract& contract_;
  const engine::Dataset& dataset_;
  cel::Facts facts_;
  std::vector<std::pair<std::string, cel::Tree>> samples_;
};

// Why a file cannot be read may quote a hidden value, column or partition.
template <class Work>
auto concealing(const engine::Table& table, const Work& work) {
  try {
    return about_contract(table.contract(), work);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Invalid) throw;
    throw Error(ErrorKind::Invalid, table.concealed_error());
  }
}

View open_view(Engine::State& state, const std::string& name, const engine::Request& request, const Cluster& cluster,
               engine::AuditEntry& audit) {
  check_settings(cluster);
  const db::Session session = state.session({});
  std::optional<engine::Table> table;
  engine::Dataset dataset;
  const auto surveyor = [&](const storage::Snapshot& snapshot, const storage::Manifest* earlier) {
    return concealing(*table, [&] { return survey(cluster, session, *table, snapshot, earlier, Counting::NewFiles); });
  };
  const engine::Access access = engine::open_access(state, session, name, request, [&](const engine::Table& opened) {
    return dataset = engine::open_dataset(state, table.emplace(opened), surveyor);
  });
  const Contract& contract = *access.contract;
  audit.details()["contracts"] = engine::audit_names(contract);
  if (const auto id = access.resolution.snapshot_id) audit.details()["snapshots"][name] = *id;
  ViewWriter writer(*table, dataset, engine::caller_facts(state.workspace, contract, request.caller, request.now),
                    access.resolution.shapes);
  const StoredFiles stored = concealing(*table, [&] { return stored_files(session, *table, *dataset.snapshot); });
  return {about_contract(contract, [&] { return writer.write(stored.files, access.view.hides_order); }),
          access.resolution, dataset.snapshot};
}

}  // namespace

View view(Engine& engine, const std::string& name, const Caller& caller, const Cluster& cluster,
          OnReadViolation on_violation) {
  Engine::State& state = *engine.state();
  engine::AuditEntry audit(state.workspace.state_folder(), "spark_view",
                           {{"caller_id", caller.id},
                            {"tenant", caller.tenant},
                            {"purpose", caller.purpose},
                            {"contracts", base::Json::array()}});
  const QueryOptions options{.on_violation = on_violation};
  View seen;
  try {
    seen = open_view(state, name, {caller, engine::now_for(caller), options}, cluster, audit);
  } catch (const Error& error) {
    audit.record_failure(error);
    throw;
  } catch (const std::exception&) {
    // Its text may quote any row.
    audit.record_failure({ErrorKind::Execution, "the cluster failed"});
    throw;
  }
  audit.record("released");
  return seen;
}

}  // namespace stipule::spark
