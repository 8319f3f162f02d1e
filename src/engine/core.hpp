// What the public classes hold.
#pragma once

#include <mutex>

#include <stipule/engine.hpp>

#include "base/json.hpp"
#include "duckdb/result/results.hpp"
#include "duckdb/scan/input.hpp"
#include "engine/catalog/workspace.hpp"
#include "engine/query/result_cache.hpp"

namespace stipule {

struct Engine::State {
  State(const base::Path& root, EngineOptions engine_options)
      : workspace(root, engine_options), options(std::move(engine_options)) {
    if (options.cache) cache.emplace(*options.cache);
  }

  // Opens the database on first use: listing, describing and publishing do without one.
  db::Session session(db::Limits limits);
  // Beside the state folder, which may not exist yet. It is made only if work spills.
  [[nodiscard]] base::Path new_spill_folder() const;

  engine::Workspace workspace;
  EngineOptions options;
  std::mutex mutex;
  std::shared_ptr<db::Database> database;
  std::optional<engine::ResultCache> cache;
};

struct Compiled::State {
  engine::ContractPtr contract;
};

struct Input::State {
  db::InputSource source;
};

namespace engine {

constexpr std::string_view kSpillPrefix = "_peql-spill-";

ContractPtr compile_against(Engine::State& state, const Document& document, const Input& sample,
                            const cel::Schema& known_types, const Control& control);
// Checks a contract against the stored data and stores it and its descendants, with their lines in the audit log.
Registration register_contract(Engine::State& state, const ContractPtr& contract, const RegisterOptions& options);
// Writes a file that the user has named, unless it would lie among a table's files.
void save_output(const base::Path& path, const std::function<void(base::File&)>& fill);
// As the audit log names it.
std::string audit_name(const contract::Contract& contract);
base::Json audit_names(const contract::Contract& contract);

}  // namespace engine
}  // namespace stipule
