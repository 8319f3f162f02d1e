// Opens and configures the embedded database.
#include <atomic>

#include <duckdb/parallel/task_scheduler.hpp>
#include <duckdb/storage/buffer_manager.hpp>
#include <sched.h>
#include <unicode/locid.h>

#include "duckdb/connection.hpp"
#include "duckdb/functions/input_casts.hpp"
#include "duckdb/optimizer_barrier.hpp"
#include "duckdb/scan/counting_file_system.hpp"
#include "duckdb/scan/remote_errors.hpp"
#include "duckdb/workarounds/depth_limits.hpp"
#include "duckdb/workarounds/nested_comparisons.hpp"
#include "duckdb/workarounds/null_structs.hpp"
#include "duckdb/workarounds/timestamp_units.hpp"
#include "duckdb/workarounds/try_expression.hpp"

namespace stipule::db {
namespace {

// As it opens, DuckDB makes a calendar for the default locale, whose type is then overridden. For that ICU spends some
// milliseconds on a table that most queries never need, unless the locale has a variant too long to look up.
std::unique_ptr<duckdb::DuckDB> open_database(duckdb::DBConfig& config) {
  static std::atomic_flag has_opened;
  if (has_opened.test_and_set()) return std::make_unique<duckdb::DuckDB>(nullptr, &config);
  const auto set_default = [](const icu::Locale* locale) {
    UErrorCode status = U_ZERO_ERROR;
    icu::Locale::setDefault(*locale, status);
  };
  const icu::Locale usual;  // The default.
  const icu::Locale unlisted(usual.getLanguage(), usual.getCountry(), "NOTINTHETABLE");
  const std::unique_ptr<const icu::Locale, decltype(set_default)> restore(&usual);
  set_default(&unlisted);
  return std::make_unique<duckdb::DuckDB>(nullptr, &config);
}

}  // namespace

Database::Database(const EngineOptions& options, const base::Path& spill_folder,
                   const std::vector<Registrar>& registrars, SqlDialect dialect)
    : spill_folder_(spill_folder) {
  // The gate rests on DuckDB's internals, which differ from one release to the next.
  if (std::string_view(duckdb::DuckDB::LibraryVersion()) != STIPULE_DUCKDB_VERSION) {
    fail_state("stipule was built for DuckDB {}, but {} is loaded", STIPULE_DUCKDB_VERSION,
               duckdb::DuckDB::LibraryVersion());
  }
  duckdb::DBConfig config;
  for (const char* name : {"autoload_known_extensions", "autoinstall_known_extensions", "allow_community_extensions",
                           "enable_external_file_cache"}) {
    config.SetOptionByName(name, false);
  }
  if (dialect == SqlDialect::Contracts) {
    config.SetOptionByName("integer_division", true);
    config.SetOptionByName("default_null_order", "nulls_last_on_asc_first_on_desc");
  }
  config.SetOptionByName("disable_database_invalidation", true);
  config.file_system = counting_file_system();
  config.options.temporary_directory = spill_folder.string();
  if (options.memory_limit > 0) {
    const auto limit = static_cast<idx_t>(options.memory_limit);
    config.options.maximum_memory = limit;
    // By default the allocator keeps hundreds of mebibytes that spilling has freed, which could pass a worker's cap.
    for (idx_t* kept :
         {&config.options.allocator_flush_threshold, &config.options.allocator_bulk_deallocation_flush_threshold})
      *kept = std::min(*kept, limit / 32);
  }

  if (options.threads > 0) config.options.maximum_threads = static_cast<idx_t>(options.threads);
  // These passes reach into a scan, so the gate runs them itself once the views are in the plan.
  config.options.disabled_optimizers = {duckdb::OptimizerType::TOP_N, duckdb::OptimizerType::LATE_MATERIALIZATION,
                                        duckdb::OptimizerType::JOIN_FILTER_PUSHDOWN};
  duck_ = open_database(config);

  // DuckDB ignores this limit in the options that it is opened with.
  if (options.spill_limit > 0)
    duckdb::BufferManager::GetBufferManager(*duck_->instance).SetSwapLimit(static_cast<idx_t>(options.spill_limit));

  // With no replacement scan but the gate's, a path cannot stand for a table.
  duckdb::DBConfig& live = duckdb::DBConfig::GetConfig(*duck_->instance);
  live.replacement_scans.clear();
  live.SetOptionByName("allow_persistent_secrets", false);
  live.SetOption("TimeZone", "UTC");
  live.SetOption("Calendar", "gregorian");
  duckdb::ExtensionLoader loader(*duck_->instance, "stipule");
  register_rule_functions(loader);
  register_input_casts(loader);
  register_file_scan(loader);
  register_batch_scan(loader);
  register_arrow_scan(loader);
  register_host_scan(loader);
  register_depth_limits(loader);
  register_nested_comparisons(loader);
  register_null_structs(loader);
  register_optimizer_barrier(loader);
  register_try_expression(loader);
  register_custom_calls(loader);
  register_set_aside(loader);
  register_row_bitmap(loader);
  register_value_sets(loader);
  register_timestamp_casts(loader);
  if (dialect == SqlDialect::Contracts) register_postgres_functions(loader);
  for (const Registrar registrar : registrars) registrar(loader);
  if (dialect == SqlDialect::DuckDb) register_geometry(loader);
  if (dialect == SqlDialect::DuckDb) add_ranged_file_system(*duck_->instance);
  live.SetOptionByName("lock_configuration", true);
}

LogicalType Database::parse_type(const std::string& sql, ClientContext& context) {
  constexpr std::size_t kMostTypes = 1024;
  constexpr std::size_t kLongestType = 1024;
  std::unique_lock lock(mutex_);
  if (const auto cached = types_.find(sql); cached != types_.end()) return cached->second;
  lock.unlock();
  LogicalType type = duckdb::TransformStringToLogicalType(sql, context);
  lock.lock();
  if (types_.size() < kMostTypes && sql.size() <= kLongestType) types_.emplace(sql, type);
  return type;
}

void Database::use_one_thread(bool is_enough) {
  const std::scoped_lock lock(mutex_);
  if (is_enough == all_threads_.has_value()) return;
  duckdb::TaskScheduler& scheduler = duckdb::TaskScheduler::GetScheduler(*duck_->instance);
  const std::int32_t threads = all_threads_.value_or(1);
  all_threads_ = is_enough ? std::optional(scheduler.NumberOfThreads()) : std::nullopt;
  scheduler.SetThreads(static_cast<idx_t>(threads), 1);
  scheduler.RelaunchThreads();
}

void Database::claim_spill_folder() {
  const std::scoped_lock lock(mutex_);
  if (!claim_ || !claim_->is_held()) claim_.emplace(spill_folder_);
}

MachineSize machine_size() {
  const auto files = duckdb::FileSystem::CreateLocal();
  auto cores = static_cast<int>(duckdb::DBConfig::GetSystemMaxThreads(*files));
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    cores = std::min(cores, CPU_COUNT(&allowed));
  return {static_cast<std::int64_t>(duckdb::DBConfig::GetSystemAvailableMemory(*files)), cores};
}

std::shared_ptr<Database> open_database(const EngineOptions& options, const base::Path& spill_folder,
                                        const std::vector<Registrar>& registrars, SqlDialect dialect) {
  try {
    return std::make_shared<Database>(options, spill_folder, registrars, dialect);
  } catch (const duckdb::Exception& exception) {
    fail_state("the database could not start: {}", duckdb::ErrorData(exception).RawMessage());
  }
}

}  // namespace stipule::db
