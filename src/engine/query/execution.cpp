#include "engine/query/execution.hpp"

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "engine/policy/budgets.hpp"

namespace stipule::engine {

using base::Json;

Attempt::Attempt(std::shared_ptr<Engine::State> state, std::string sql, Caller caller, QueryOptions options,
                 std::optional<Serving> serving)
    : state_(std::move(state)),
      sql_(std::move(sql)),
      caller_(std::move(caller)),
      options_(std::move(options)),
      serving_(std::move(serving)),
      envelope_{.caller_id = caller_.id,
                .tenant = caller_.tenant,
                .purpose = caller_.purpose,
                .query_sha256 = base::sha256_hex(sql_)},
      audit_(state_->workspace.state_folder(), "query",
             {{"caller_id", caller_.id},
              {"tenant", caller_.tenant},
              {"purpose", caller_.purpose},
              {"sql_sha256", envelope_.query_sha256},
              {"contracts", Json::array()},
              {"rows", 0},
              {"charges", Json::array()}}) {
  envelope_.audit_id = audit_.id();
  options_.envelope = options_.envelope || options_.signer;
  if (!serving_) return;
  audit_.details()["token"] = serving_->token_id;
  base::Sha256 hash;
  for (const Parameter& each : serving_->parameters)
    hash.add(fmt::format("{} {} {}\n", each.type, each.text ? std::ssize(*each.text) : -1, each.text.value_or("")));
  if (!serving_->parameters.empty()) audit_.details()["parameters_sha256"] = parameters_sha256_ = hash.hex();
}

void Attempt::plan(Aim aim) {
  const db::Session& session = session_.emplace(state_->session({options_.time_limit, options_.control}));
  if (options_.envelope) session.measure_scans();
  const Request request{caller_, now_for(caller_), options_, aim == Aim::Explain, serving_.has_value()};
  Json names = Json::array();
  const auto authorise = [&](const std::string& name) {
    const auto open = [&] { return open_access(*state_, session, name, request); };
    const Access access = serving_ ? for_served_caller(state_->workspace, name, caller_, open) : open();
    if (serving_ && owns_rows(state_->workspace, *access.contract, caller_.tenant)) owned_.insert(name);
    names.push_back(audit_name(*access.contract));
    envelope_.contracts.push_back(access.resolution);
    if (const auto id = access.resolution.snapshot_id) audit_.details()["snapshots"][name] = *id;
    snapshots_.push_back(access.snapshot);
    for (const db::Suppression& each : access.view.suppressions)
      envelope_.suppress_k = std::max(envelope_.suppress_k.value_or(0), each.k);
    hides_order_ = hides_order_ || access.view.hides_order;
    views_.add(access.fingerprint);
    is_cacheable_ = is_cacheable_ && access.is_repeatable;
    return access.view;
  };
  query_.emplace(session, sql_, authorise,
                 serving_ ? std::optional(db::Parameters{serving_->parameters, aim == Aim::Check}) : std::nullopt);
  audit_.details()["contracts"] = names;
  for (const auto& [name, snapshot] : options_.as_of) {
    if (base::find_by(envelope_.contracts, &Resolution::contract, name) == nullptr)
      fail_invalid("a snapshot is named for `{}`, which this query does not read", base::excerpt(name));
  }
}

template <class Work>
void Attempt::audited(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    audit_.record_failure(error);
    throw;
  }
}

std::string Attempt::explain() {
  plan(Aim::Explain);
  return query_->explain();
}

QueryPlan Attempt::check() {
  audited([&] {
    plan(Aim::Check);
    check_affordable(state_->workspace, caller_, query_->charges());
  });
  return {query_->columns(), envelope_.contracts, query_->charges()};
}

ServedPlan Attempt::check_served() {
  std::ignore = check();
  return {Rows(std::make_shared<Rows::State>(query_->no_rows())), query_->absent_parameters()};
}

// The caller is in it only by the values that the views hold, so callers whom the contracts treat alike share a key.
std::string Attempt::cache_key() {
  if (!state_->cache || !is_cacheable_ || !query_->is_repeatable() || (serving_ && serving_->bounds.cuts)) return {};
  for (const cel::Constant& constant : session_->constants())
    views_.add(cel::fingerprint(cel::literal(constant.type, constant.value)));
  // A replay is held to no bounds, so only a query with the same ones may share an entry.
  if (serving_)
    views_.add(fmt::format("[{} {} {}]", parameters_sha256_, serving_->bounds.rows, serving_->bounds.bytes));
  return views_.add(envelope_.query_sha256).hex();
}

std::shared_ptr<db::Result> Attempt::run() {
  std::string key;
  std::optional<ResultCache::Answer> known;
  audited([&] {
    plan(Aim::Run);
    key = cache_key();
    if (!key.empty()) known = state_->cache->find(key);
    if (known) return;
    envelope_.budgets = charge(state_->workspace, caller_, query_->charges());
    envelope_.charges = query_->charges();
    for (const auto& [budget, epsilon] : envelope_.charges)
      audit_.details()["charges"].push_back(Json::array({budget, epsilon}));
  });
  std::shared_ptr<db::Result> rows;
  if (known) {
    audit_.details()["cached"] = envelope_.cached = true;
    envelope_.noise = known->noise;
    rows = db::replay(*session_, *known->rows, shared_from_this(), options_.envelope);
  } else {
    db::Recorder recorder;
    // The result owns both this attempt and its recorder.
    const auto keep = [this, key](std::shared_ptr<const db::Recording> all) {
      state_->cache->keep(key, {std::move(all), query_->intervals()});
    };
    if (!key.empty()) recorder = {state_->options.cache->bytes, keep};
    rows = query_->run(shared_from_this(), options_.envelope, recorder, serving_ ? serving_->bounds : db::Bounds());
  }
  return options_.signer ? sign(rows) : rows;
}

std::shared_ptr<db::Result> Attempt::sign(const std::shared_ptr<db::Result>& rows) {
  const auto spooled = db::spool(rows);
  try {
    if (options_.signed_format) {
      base::Sha256 hash;
      db::write_result(db::replay(*session_, *spooled), *options_.signed_format,
                       [&](std::string_view bytes) { hash.add(bytes); });
      envelope_.file_sha256 = hash.hex();
    }
    try {
      envelope_.signature = options_.signer(base::compact(Json::parse(to_json(envelope_))));
      if (envelope_.signature.empty()) fail(ErrorKind::Signing, "the signer gave no `jws`");
    } catch (const std::exception& failure) {
      fail(ErrorKind::Signing, "the envelope could not be signed: {}", failure.what());
    }
  } catch (const Error& error) {
    failed(error);
    throw;
  }
  audit_.record("answered");
  return db::replay(*session_, *spooled);
}

void Attempt::releasing() {
  if (!options_.signer) audit_.record("started");
}

void Attempt::finished(std::int64_t rows, const std::string& sha256) {
  audit_.details()["rows"] = envelope_.rows = rows;
  if (!options_.signer) audit_.record("answered");
  envelope_.result_sha256 = sha256;
  envelope_.at = Time(std::chrono::microseconds(base::now()));
  if (!envelope_.cached) envelope_.noise = query_->intervals();
  // Its counts would give away the size of a group that was suppressed, or the partition that a row lies in.
  if (!envelope_.cached && !envelope_.suppress_k && !hides_order_) envelope_.scan = session_->scan_stats();
  snapshots_.clear();
}

void Attempt::failed(const Error& error) noexcept {
  snapshots_.clear();
  try {
    audit_.details()["rows"] = 0;
    audit_.record_failure(error);
  } catch (const std::exception&) {
    return;  // The query has failed already, with its own cause.
  }
}

}  // namespace stipule::engine
