// What the layers above the engine (spark, interop) may ask of it beyond the public API. It is the only friend of the
// public classes, so no other code sees what they hold.
#pragma once

#include <stipule/engine.hpp>

#include "duckdb/result/result_handle.hpp"
#include "duckdb/scan/input_source.hpp"
#include "engine/policy/access.hpp"
#include "engine/write/on_refused_rows.hpp"

namespace stipule {

// A handle to an engine. It is cheap to copy, and keeps the engine's state alive.
class InternalApi {
 public:
  explicit InternalApi(const Engine& engine);

  // Makes an engine in `root` whose contracts are all bound inside that folder. It takes functions from this engine,
  // which must outlive it. Unless it is isolated, it also takes policies and the contracts that it lacks.
  [[nodiscard]] Engine make_sandbox(const base::Path& root, const EngineOptions& options,
                                    bool is_isolated = false) const;

  [[nodiscard]] engine::EngineCore& core() const { return *core_; }
  [[nodiscard]] const engine::Workspace& workspace() const;
  [[nodiscard]] const EngineOptions& options() const;
  [[nodiscard]] db::Session open_session(const Control& control = {}) const;

  // The current version of a contract, on its binding. No caller is checked, so this is for the operator.
  [[nodiscard]] engine::BoundTable open_table(const std::string& name) const;
  // Makes every check of a query, and gives the plan that a back end must enforce. `analyzer` reads the rows if the
  // manifest is out of date.
  [[nodiscard]] engine::Access authorise(const db::Session& session, const std::string& name,
                                         const engine::AccessRequest& request,
                                         const engine::TableAnalyzer& analyzer) const;
  // Makes the same checks, and renders the plan for DuckDB.
  [[nodiscard]] engine::CallerView open_caller_view(const db::Session& session, const std::string& name,
                                                    const engine::AccessRequest& request) const;

  [[nodiscard]] Writer begin_write(const Document& document, const Input& sample, const WriteOptions& options,
                                   engine::OnRefusedRows on_refused) const;

  // Conversions between the public handles and the engine's own types.
  static const engine::ContractPtr& contract_of(const Compiled& compiled);
  static Compiled to_compiled(engine::ContractPtr contract);
  static db::InputSource& source_of(const Input& input);
  static const std::shared_ptr<db::Result>& result_of(const Rows& rows);
  static Rows to_rows(std::shared_ptr<db::Result> result);

 private:
  std::shared_ptr<engine::EngineCore> core_;
};

}  // namespace stipule
