// What an Engine holds, and what the engine's operations share. Code outside src/engine and src/server uses
// internal_api.hpp instead.
#pragma once

#include <mutex>

#include <stipule/engine.hpp>

#include "duckdb/scan/input_source.hpp"
#include "engine/catalog/workspace.hpp"
#include "engine/query/result_cache.hpp"

namespace stipule {
namespace engine {

constexpr std::string_view kSpillPrefix = "_peql-spill-";

// A workspace, with the database and the result cache that serve it. Threads may share one.
class EngineCore {
 public:
  // Whoever may have to kill this process names its spill folder, so that they can remove it.
  EngineCore(const base::Path& root, EngineOptions options, base::Path spill_folder = {});

  [[nodiscard]] Workspace& workspace() { return workspace_; }
  [[nodiscard]] const Workspace& workspace() const { return workspace_; }
  [[nodiscard]] const EngineOptions& options() const { return options_; }
  // Null unless the options ask for a cache.
  [[nodiscard]] ResultCache* cache() { return cache_ ? &*cache_ : nullptr; }

  // Opens the database on first use: listing, describing and publishing do without one.
  db::Session open_session(db::SessionLimits limits);
  // Names a folder beside the state folder, which may not exist yet. DuckDB makes it only if work spills.
  [[nodiscard]] base::Path new_spill_folder() const;

 private:
  Workspace workspace_;
  EngineOptions options_;
  base::Path spill_folder_;
  std::mutex mutex_;
  std::shared_ptr<db::Database> database_;
  std::optional<ResultCache> cache_;
};

struct SampleOptions {
  cel::Schema stored;
  Control control;
  bool tolerates_errors = false;  // Whether rows that cannot be read will be set aside.
  cel::Schema needed;             // The types that rules need of columns that would be inferred as text.
  cel::Schema required;           // The types that the bound table has, and that stipule may not change.
};

// The columns of a sample for a document. The types that it declares, and then the stored ones, take the place of
// inferred ones.
db::InputColumns sample_columns(EngineCore& core, const contract::Document& document, const Input& sample,
                                const SampleOptions& options);
ContractPtr compile_against(EngineCore& core, const Document& document, const Input& sample, SampleOptions options);
std::vector<Listing> list_contracts(EngineCore& core);
ContractInfo contract_info(const contract::Contract& contract);
// Writes a file that the user has named. It refuses a Parquet file that would lie among a table's files.
void save_output(const base::Path& path, const std::function<void(base::File&)>& fill);

}  // namespace engine

struct Engine::State : engine::EngineCore {
  using EngineCore::EngineCore;
};

struct Compiled::State {
  engine::ContractPtr contract;
};

struct Input::State {
  db::InputSource source;
};

}  // namespace stipule
