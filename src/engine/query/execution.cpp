#include "engine/query/execution.hpp"

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "engine/policy/budgets.hpp"
#include "engine/policy/column_exposure.hpp"
#include "engine/policy/duckdb_view.hpp"
#include "engine/policy/redaction.hpp"
#include "engine/policy/view_key.hpp"
#include "privacy/enforcer.hpp"

namespace stipule::engine {

using base::Json;

namespace {

// Fills in an Envelope or a QueryPlan.
template <class Report>
void report_charges(Report& report, const LossByBudget& charges, const LossByBudget& remaining) {
  for (const auto& [budget, loss] : charges) {
    report.charges[budget] = loss.epsilon;
    report.budgets[budget] = remaining.at(budget).epsilon;
    if (loss.delta == 0) continue;
    report.delta_charges[budget] = loss.delta;
    report.delta_budgets[budget] = remaining.at(budget).delta;
  }
}

}  // namespace

QueryExecution::QueryExecution(std::shared_ptr<EngineCore> core, std::string sql, Caller caller, QueryOptions options,
                               std::optional<ServedRequest> served)
    : core_(std::move(core)),
      sql_(std::move(sql)),
      caller_(std::move(caller)),
      options_(std::move(options)),
      served_(std::move(served)),
      envelope_{.caller_id = caller_.id,
                .tenant = caller_.tenant,
                .purpose = caller_.purpose,
                .query_sha256 = base::sha256_hex(sql_)},
      audit_(served_ ? served_->audit
                     : std::make_shared<StoredQueryAudit>(core_->workspace(), sql_, caller_, options_.protocol)) {
  envelope_.audit_id = audit_->id();
  options_.envelope = options_.envelope || options_.signer;
}

db::SessionLimits QueryExecution::session_limits(PlanPurpose purpose) const {
  // A worker runs one query at a time, and its server keeps the time.
  if (served_) return {.control = options_.control, .has_database_alone = true};
  if (!options_.on_stuck) return {options_.time_limit, options_.control};
  const auto on_stuck = [core = core_, audit = audit_, notify = options_.on_stuck, purpose](const Error& error) {
    try {
      if (purpose == PlanPurpose::Explain || audit->failed(error)) notify(error);
    } catch (const Error& unrecorded) {
      notify(unrecorded);
    }
  };
  return {options_.time_limit, options_.control, on_stuck};
}

gate::SecureView QueryExecution::open_view(const std::string& name, const AccessRequest& request, Json& details) {
  std::string key;
  const auto open = [&] {
    Access access = authorise(*core_, *session_, name, request);
    key = view_key(access.plan);
    return access;
  };
  Access access = served_ ? for_served_caller(core_->workspace(), name, caller_, open) : open();
  // Only an owner's envelope has the counts of the scan.
  const bool is_counted =
      served_ && options_.envelope && owns_rows(core_->workspace(), *access.contract, caller_.tenant);
  if (is_counted) owned_contracts_.insert(name);
  details["contracts"].push_back(audit_name(*access.contract));
  envelope_.contracts.push_back(access.resolution);
  if (const auto id = access.plan.dataset.snapshot->format_id()) details["snapshots"][name] = *id;
  snapshots_.push_back(access.plan.dataset.snapshot);
  const PolicyPlan& plan = policies_.emplace(name, std::move(access.plan)).first->second;

  gate::SecureView view = outline_for_duckdb(plan);
  view.sql = [this, &plan] { return sql_for_duckdb(*session_, plan); };
  for (const gate::SuppressionRule& each : view.suppressions)
    envelope_.suppress_k = std::max(envelope_.suppress_k.value_or(0), each.k);
  // The scan's counts would give away a private row, the size of a suppressed group, or the partition that a row lies
  // in.
  hides_scan_ = hides_scan_ || view.privacy || !view.suppressions.empty() || view.hides_order;
  views_hash_.add(key);
  const bool repeats = is_repeatable(plan.table, plan.dataset) && request.reads->is_repeatable;
  is_cacheable_ = is_cacheable_ && repeats;
  // Privacy rules read columns that the cache does not keep.
  if (served_ && served_->view_cache != nullptr && repeats && view.hidden.empty() && !is_counted) {
    view.cached_rows = [this, &plan, key, schema = view.columns](const std::set<std::size_t>& columns) {
      return served_->view_cache->rows_for(
          *core_, {*session_, plan, key, schema, columns, options_.control.stop, served_->may_fill_cache});
    };
  }
  return view;
}

void QueryExecution::plan(PlanPurpose purpose) {
  const db::Session& session = session_.emplace(core_->open_session(session_limits(purpose)));
  if (options_.envelope) session.measure_scans();
  const AccessRequest request{caller_, now_for(caller_), options_, purpose == PlanPurpose::Explain,
                              served_.has_value()};
  Json details = {{"contracts", Json::array()}};
  const auto view_of = [&](const std::string& name) { return open_view(name, request, details); };
  const auto resolve = [&](const std::string& name) {
    return served_ && served_->resolve ? served_->resolve(name, session, view_of) : view_of(name);
  };
  query_.emplace(privacy::make_enforcer, session, sql_, resolve,
                 served_ ? std::optional(gate::QueryParameters{served_->parameters, purpose == PlanPurpose::Check,
                                                               served_->max_sql_bytes})
                         : std::nullopt);
  if (!request.reads->looked_in.empty()) details["lookups"] = request.reads->looked_in;
  audit_->add(details);
  for (const auto& [name, snapshot] : options_.as_of) {
    if (base::find_by(envelope_.contracts, &Resolution::contract, name) == nullptr)
      fail_request("a snapshot is named for `{}`, which this query does not read", base::excerpt(name));
  }
}

template <class Work>
void QueryExecution::audited(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    policies_.clear();
    audit_->failed(error);
    throw;
  }
}

std::string QueryExecution::explain() {
  plan(PlanPurpose::Explain);
  return query_->explain();
}

QueryPlan QueryExecution::check() {
  QueryPlan report;
  audited([&] {
    plan(PlanPurpose::Check);
    const LossByBudget charges = query_->charges();
    report = {.columns = query_->columns(), .contracts = envelope_.contracts, .noise = query_->intervals()};
    report_charges(report, charges, check_affordable(core_->workspace(), caller_, charges));
  });
  return report;
}

Json QueryExecution::columns_read() const {
  const gate::ColumnsRead& read = query_->columns_read();
  Json columns = Json::object();
  for (const auto& [name, policy] : policies_)
    columns[name] = read.contains(name) ? column_exposures(policy, read.at(name)) : Json::object();
  return columns;
}

// The key is empty for a query that must not be cached.
std::string QueryExecution::cache_key() {
  if (core_->cache() == nullptr || served_ || !is_cacheable_ || !query_->is_repeatable()) return {};
  return views_hash_.add(envelope_.query_sha256).hex();
}

std::shared_ptr<db::Result> QueryExecution::run() {
  std::string key;
  std::optional<ResultCache::CachedResult> cached;
  audited([&] {
    plan(PlanPurpose::Run);
    key = cache_key();
    if (!key.empty()) cached = core_->cache()->find(key);
    const Json columns = columns_read();
    policies_.clear();
    if (const LossByBudget charges = query_->charges(); !cached && !charges.empty())
      report_charges(envelope_, charges, audit_->charge(charges));
    // A query that cannot be paid for reads nothing.
    audit_->add({{"columns", columns}});
    // A cached lookup can neither crash nor hang, so its details can go with its rows.
    if (!query_->is_cached_lookup()) audit_->running();
  });
  std::shared_ptr<db::Result> rows;
  if (cached) {
    envelope_.cached = true;
    audit_->add({{"cached", true}});
    envelope_.noise = cached->noise;
    rows = db::replay(*session_, *cached->rows, shared_from_this(), options_.envelope);
  } else {
    db::ResultRecorder recorder;
    // The result owns both this execution and its recorder.
    const auto store_in_cache = [this, key](std::shared_ptr<const db::MaterializedResult> all) {
      core_->cache()->insert(key, {std::move(all), query_->intervals()});
    };
    if (!key.empty()) recorder = {core_->options().cache->bytes, store_in_cache};
    rows = query_->run(shared_from_this(), options_.envelope, recorder, served_ ? served_->bounds : db::ResultLimits());
  }
  return options_.signer ? sign(rows) : rows;
}

std::shared_ptr<db::Result> QueryExecution::sign(const std::shared_ptr<db::Result>& rows) {
  const auto spooled = db::spool(rows);
  try {
    if (options_.signed_format) {
      base::Sha256 hash;
      db::write_result(db::replay(*session_, *spooled), *options_.signed_format,
                       [&](std::string_view bytes) { hash.add(bytes); });
      envelope_.file_sha256 = hash.hex();
    }
    try {
      envelope_.signature = options_.signer(base::compact_json(Json::parse(to_json(envelope_))));
      if (envelope_.signature.empty()) fail(ErrorCode::Signing, "the signer gave no `jws`");
    } catch (const std::exception& failure) {
      fail(ErrorCode::Signing, "the envelope could not be signed: {}", failure.what());
    }
  } catch (const Error& error) {
    failed(error);
    throw;
  }
  audit_->answered(envelope_.rows);
  return db::replay(*session_, *spooled);
}

void QueryExecution::streaming_started() {
  if (!options_.signer) audit_->started();
}

void QueryExecution::finished(std::int64_t rows, const std::string& sha256) {
  envelope_.rows = rows;
  if (!options_.signer) audit_->answered(rows);
  envelope_.result_sha256 = sha256;
  envelope_.at = Time(std::chrono::microseconds(base::now()));
  if (!envelope_.cached) envelope_.noise = query_->intervals();
  if (!envelope_.cached && !hides_scan_) envelope_.scan = session_->scan_stats();
  snapshots_.clear();
}

void QueryExecution::failed(const Error& error) noexcept {
  snapshots_.clear();
  try {
    audit_->failed(error);
  } catch (const std::exception&) {
    return;  // The query has failed already, with its own cause.
  }
}

}  // namespace stipule::engine
