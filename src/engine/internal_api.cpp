#include "engine/internal_api.hpp"

#include "engine/core.hpp"
#include "engine/write/write_operation.hpp"

namespace stipule {

InternalApi::InternalApi(const Engine& engine) : core_(engine.state_) {}

Engine InternalApi::make_sandbox(const base::Path& root, const EngineOptions& options, bool is_isolated) const {
  Engine sandbox(root, options);
  sandbox.state_->workspace().make_sandbox_of(workspace(), is_isolated);
  return sandbox;
}

const engine::Workspace& InternalApi::workspace() const { return core_->workspace(); }

const EngineOptions& InternalApi::options() const { return core_->options(); }

db::Session InternalApi::open_session(const Control& control) const {
  return core_->open_session({.control = control});
}

engine::BoundTable InternalApi::open_table(const std::string& name) const {
  return {workspace(), workspace().require(name)};
}

engine::Access InternalApi::authorise(const db::Session& session, const std::string& name,
                                      const engine::AccessRequest& request,
                                      const engine::TableAnalyzer& analyzer) const {
  return engine::authorise(*core_, session, name, request, analyzer);
}

engine::CallerView InternalApi::open_caller_view(const db::Session& session, const std::string& name,
                                                 const engine::AccessRequest& request) const {
  return engine::open_caller_view(*core_, session, name, request);
}

Writer InternalApi::begin_write(const Document& document, const Input& sample, const WriteOptions& options,
                                engine::OnRefusedRows on_refused) const {
  return engine::begin_write(core_, document, sample, options, on_refused);
}

const engine::ContractPtr& InternalApi::contract_of(const Compiled& compiled) { return compiled.state_->contract; }

Compiled InternalApi::to_compiled(engine::ContractPtr contract) {
  return Compiled(std::make_shared<const Compiled::State>(std::move(contract)));
}

db::InputSource& InternalApi::source_of(const Input& input) { return input.state_->source; }

const std::shared_ptr<db::Result>& InternalApi::result_of(const Rows& rows) { return rows.state_->result; }

Rows InternalApi::to_rows(std::shared_ptr<db::Result> result) {
  return Rows(std::make_shared<Rows::State>(std::move(result)));
}

}  // namespace stipule
