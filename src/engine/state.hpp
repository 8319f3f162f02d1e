// What the public classes hold.
#pragma once

#include <mutex>

#include <stipule/engine.hpp>

#include "db/input.hpp"
#include "db/results.hpp"
#include "engine/workspace.hpp"

namespace stipule {

struct Engine::State {
  State(const base::Path& root, EngineOptions engine_options) : workspace(root), options(engine_options) {}

  // Opens the database on first use: listing, describing and publishing do without one.
  db::Session session(db::Limits limits);

  engine::Workspace workspace;
  EngineOptions options;
  std::mutex mutex;
  std::shared_ptr<db::Database> database;
};

struct Compiled::State {
  engine::ContractPtr contract;
};

struct Input::State {
  db::InputSource source;
};

namespace engine {

ContractPtr compile_against(Engine::State& state, const Document& document, const Input& sample,
                            const rules::Schema& known_types, const Control& control);
// Stores a contract, with its lines in the audit log.
void register_contract(const Workspace& workspace, const contract::Contract& contract);
// Writes a file that the user has named, unless it would lie among a table's files.
void save_output(const base::Path& path, const std::function<void(base::File&)>& fill);
// As the audit log names it.
std::string audit_name(const contract::Contract& contract);

}  // namespace engine
}  // namespace stipule
