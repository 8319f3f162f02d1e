// Query, and the calls of Engine that run, check and describe for a caller.
#include "engine/policy/description.hpp"
#include "engine/query/execution.hpp"

namespace stipule {

struct Query::State {
  std::shared_ptr<const Envelope> envelope;
  std::shared_ptr<Rows::State> rows;
};

Rows Query::rows() const { return Rows(state_->rows); }

const std::vector<Resolution>& Query::contracts() const { return state_->envelope->contracts; }

Envelope Query::envelope() const {
  if (state_->envelope->result_sha256.empty()) {
    fail_request("an envelope must be asked for in the query's options, and comes after the last row");
  }
  return *state_->envelope;
}

const std::vector<NoiseInterval>& Query::noise() const { return state_->envelope->noise; }

void Query::save_signature(const std::filesystem::path& path) const {
  const std::string& jws = state_->envelope->signature;
  if (jws.empty()) fail_request("this query had no signer");
  engine::save_output(path, [&](base::File& file) { file.write(jws + "\n"); });
}

Query Engine::query(const std::string& sql, const Caller& caller, const QueryOptions& options) {
  const auto execution = std::make_shared<engine::QueryExecution>(state_, sql, caller, options);
  auto result = execution->run();
  return Query(std::make_shared<Query::State>(std::shared_ptr<const Envelope>(execution, &execution->envelope()),
                                              std::make_shared<Rows::State>(std::move(result))));
}

Query Engine::view(const std::string& name, const Caller& caller, const QueryOptions& options) {
  return query("SELECT * FROM " + cel::quote_name(name), caller, options);
}

QueryPlan Engine::check(const std::string& sql, const Caller& caller, const QueryOptions& options) {
  return engine::QueryExecution(state_, sql, caller, options).check();
}

std::string Engine::explain(const std::string& sql, const Caller& caller, const QueryOptions& options) {
  return engine::QueryExecution(state_, sql, caller, options).explain();
}

Description Engine::describe(const std::string& name, const Caller& caller) const {
  return engine::describe(*state_, name, caller, false);
}

}  // namespace stipule
