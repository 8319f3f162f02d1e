// Renders a PolicyPlan for Spark. The caller is authorised as for any query, and the view is audited before it is
// handed over.
#include <ranges>

#include "base/strings.hpp"
#include "engine/audit/audit_log.hpp"
#include "engine/internal_api.hpp"
#include "engine/policy/column_exposure.hpp"
#include "spark/cluster_analyze.hpp"
#include "spark/expression_writer.hpp"
#include "spark/subquery.hpp"

namespace stipule::spark {
namespace {

constexpr std::size_t kMostLookupValues = 10'000;

// The engine runs each lookup, and Spark gets its values as constants.
cel::EvalContext with_listed_lookups(cel::EvalContext inputs) {
  inputs.has_sets = false;
  inputs.lookup = [values_of = inputs.lookup](const cel::ExprNode& node) {
    auto values = values_of(node);
    if (values->size() > kMostLookupValues)
      throw UnsupportedOnSpark(fmt::format("`{}` has more than the limit of {} values", node.name, kMostLookupValues));
    return values;
  };
  return inputs;
}

class SparkViewRenderer {
 public:
  // Refuses a plan with a step that Spark cannot enforce.
  explicit SparkViewRenderer(const engine::PolicyPlan& plan) : plan_(plan) { plan.visit(*this); }

  void add(const engine::AdmitFilter& step) { filters_.emplace_back(step.rule, step.predicate); }
  void add(const engine::SampleFilter& step) { filters_.emplace_back(step.rule, step.predicate); }
  void add(const engine::AssertFilter& step) { filters_.emplace_back(step.rule, step.predicate); }
  [[noreturn]] void add(const engine::SuppressGroups& step) const { refuse_step(plan_.table.contract(), step); }
  [[noreturn]] void add(const engine::ProtectEntities& step) const { refuse_step(plan_.table.contract(), step); }
  [[noreturn]] void add(const engine::AddNoise& step) const { refuse_step(plan_.table.contract(), step); }
  void add(const engine::ProjectColumns& step) { projection_ = step; }
  void add(const engine::HideStoredOrder& /*step*/) { sorts_rows_ = true; }

  // `files` are the snapshot's, in its order.
  [[nodiscard]] Job render(const std::vector<SparkFile>& files) const {
    std::map<std::set<std::string>, std::vector<SparkFile>> groups;
    for (std::size_t i = 0; i < files.size(); ++i) {
      std::set<std::string> trusted = plan_.trusts[plan_.trust_of_file[i]].stored_columns;
      std::erase_if(
          trusted, [&](const std::string& name) { return cel::find_column(files[i].footer.columns, name) == nullptr; });
      groups[trusted].push_back(files[i]);
    }
    if (groups.empty()) {
      // With no files, no stored column is read, and none is lacking.
      const auto all = plan_.table.stored_columns();
      groups.try_emplace({std::views::keys(all).begin(), std::views::keys(all).end()});
    }
    Job job;
    StringList selects;
    for (const auto& [trusted, group] : groups) selects.push_back(select(job, trusted, group));
    job.sql = as_subquery(fmt::to_string(fmt::join(selects, " UNION ALL ")));
    if (sorts_rows_) {
      StringList keys;
      keys.reserve(projection_.columns.size());
      for (const contract::ExposedColumn& column : projection_.columns)
        keys.push_back(fmt::format("{}.{}", kSubqueryAlias, quote_name(column.name)));
      job.sql = as_subquery(fmt::format("{} ORDER BY {}", job.sql, fmt::join(keys, ", ")));
    }
    return job;
  }

 private:
  std::string select(Job& job, const std::set<std::string>& trusted, const std::vector<SparkFile>& files) const {
    RuleWriter sql(plan_.table.contract(), with_listed_lookups(plan_.inputs), trusted);
    StringList conditions;
    for (const auto& [id, predicate] : filters_) conditions.push_back(sql.holds(id, predicate));
    const std::vector<engine::SqlProjection> columns = sql.project(projection_);
    const engine::SqlRelation rows{read_files(job, sql.columns_read(), files)};
    return engine::select_sql(columns, rows, engine::SqlPredicate{all_of(conditions)});
  }

  const engine::PolicyPlan& plan_;
  std::vector<std::pair<std::string, cel::ExprTree>> filters_;  // Each rule's id, and its predicate.
  engine::ProjectColumns projection_;
  bool sorts_rows_ = false;
};

// Why a file cannot be read may quote a hidden value, column or partition.
template <class Work>
auto with_file_errors_hidden(const engine::BoundTable& table, const Work& work) {
  try {
    return with_contract_context(table.contract(), work);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Invalid) throw;
    throw Error(ErrorCode::InvalidState, table.concealed_error());
  }
}

View open_spark_view(const InternalApi& api, const std::string& name, const engine::AccessRequest& request,
                     const Cluster& cluster, engine::AuditEntry& audit) {
  check_settings(cluster);
  const db::Session session = api.open_session();
  const auto analyzer = [&](const engine::BoundTable& table, const storage::Snapshot& snapshot,
                            const storage::Manifest* earlier) {
    return with_file_errors_hidden(
        table, [&] { return analyze(cluster, session, table, snapshot, earlier, RecountScope::NewFiles); });
  };
  const engine::Access access = api.authorise(session, name, request, analyzer);
  const engine::PolicyPlan& plan = access.plan;
  audit.details()["contracts"] = engine::audit_names(*access.contract);
  if (const auto id = access.resolution.snapshot_id) audit.details()["snapshots"][name] = *id;
  const SparkViewRenderer renderer(plan);
  const StoredFiles stored =
      with_file_errors_hidden(plan.table, [&] { return stored_files(session, plan.table, *plan.dataset.snapshot); });
  Job job = with_contract_context(*access.contract, [&] { return renderer.render(stored.files); });
  if (!request.reads->looked_in.empty()) audit.details()["lookups"] = request.reads->looked_in;
  // What the cluster goes on to read is not seen from here, so every column counts as read.
  const std::vector<std::string> exposed = base::pluck(access.contract->exposed, &contract::ExposedColumn::name);
  audit.details()["columns"][name] = engine::column_exposures(plan, {exposed.begin(), exposed.end()});
  return {std::move(job), access.resolution, plan.dataset.snapshot};
}

}  // namespace

View view(Engine& engine, const std::string& name, const Caller& caller, const Cluster& cluster,
          OnReadViolation on_violation) {
  const InternalApi api(engine);
  engine::AuditEntry audit(api.workspace().state_folder(), "spark_view", engine::audit_caller(caller, "spark"));
  audit.details().update({{"contracts", base::Json::array()}, {"columns", base::Json::object()}});
  const QueryOptions options{.on_violation = on_violation};
  View released;
  try {
    released = open_spark_view(api, name, {caller, engine::now_for(caller), options}, cluster, audit);
  } catch (const Error& error) {
    audit.record_failure(error);
    throw;
  } catch (const std::exception&) {
    // The exception's text may quote any row.
    audit.record_failure({ErrorCode::Execution, "the cluster failed"});
    throw;
  }
  audit.record("released");
  return released;
}

}  // namespace stipule::spark
