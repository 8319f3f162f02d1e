// The options that are needed without the rest of engine.hpp.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>

namespace stipule {

// Ways to watch and stop long work.
struct Control {
  std::stop_token stop;
  std::function<void(double)> progress;  // From 0 to 1. Called from another thread; it must not throw.
};

// Results kept in memory. The least recently used go first.
struct CacheOptions {
  std::int64_t entries = 10'000;
  std::int64_t bytes = std::int64_t{256} << 20;
  std::chrono::milliseconds lifetime = std::chrono::seconds(60);
};

// Where Iceberg tables are. What is left empty comes from the variables STIPULE_ICEBERG_CATALOG,
// STIPULE_ICEBERG_CATALOG_NAME, STIPULE_ICEBERG_WAREHOUSE and STIPULE_ICEBERG_CATALOG_PROPERTIES, then from what the
// workspace remembers, or else has its default.
struct IcebergOptions {
  std::filesystem::path catalog;  // The URL of a REST catalog, or an SQLite file; `_peql/catalog.db` under the root.
  std::string catalog_name;       // Of an SQLite catalog: `default`.
  // For SQLite, where new tables go: a folder or an `s3://` URL; `warehouse` under the root. For REST, the catalog's
  // own name for a warehouse.
  std::string warehouse;
  // Of a REST catalog, under Iceberg's names for them. `token`, `credential` and `header.*` are never stored.
  std::map<std::string, std::string> catalog_properties;
};

// Contracts' names, and the states to read them at, as `history` numbers them.
using AsOf = std::map<std::string, std::int64_t>;

struct EngineOptions {
  std::int64_t memory_limit = 0;  // Bytes, shared by the work in progress. 0 is 80% of the machine's memory.
  int threads = 0;                // 0 is one for each core.
  std::optional<CacheOptions> cache;
  // Contracts, budgets, keys and the audit log last only as long as the engine. Data files still go under its root.
  bool transient = false;
  IcebergOptions iceberg;
  AsOf as_of;  // For every query that names no other snapshot. These contracts cannot then be changed.
  std::int64_t spill_limit = 0;  // Bytes of disk for work that is past `memory_limit`. 0 is 90% of what is free.
};

struct VacuumOptions {
  // Keeps what was replaced more recently. By default an hour on S3, where readers cannot be seen, and otherwise none.
  std::optional<std::chrono::seconds> older_than;
  // Also expires the Iceberg snapshots that the table's own retention keeps, and those that are staged.
  bool force = false;
};

}  // namespace stipule
