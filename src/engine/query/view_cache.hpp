// Keeps the columns of callers' views decoded, so that a view that is read again and again is not read from its files.
//
// It holds only what a view gives: rows that have passed, with their masks. An entry's key is `view_key`, which covers
// the caller's rules and the table's commit, so a caller is never given another's rows, or those of an earlier commit.
#pragma once

#include <list>

#include "duckdb/cache/cached_columns.hpp"
#include "engine/policy/access.hpp"

namespace stipule::engine {

// For a worker, which runs one query at a time.
class ViewCache {
 public:
  using Duration = std::chrono::steady_clock::duration;

  struct Request {
    const db::Session& session;
    const PolicyPlan& plan;
    const std::string& key;
    const cel::Schema& schema;  // The view's columns.
    const std::set<std::size_t>& columns;
    std::stop_token stop;
    bool may_fill = false;
  };

  explicit ViewCache(std::int64_t max_bytes) : max_bytes_(max_bytes) {}

  // As gate::SecureView::cached_rows.
  std::shared_ptr<const db::CachedTable> rows_for(EngineCore& core, const Request& request);
  // Call these before a query is planned, and after it has been answered.
  void start_query();
  // Gives how many of its scans were of the cache.
  int finish_query();
  [[nodiscard]] std::int64_t size() const { return size_; }

 private:
  struct Entry {
    std::string key;
    std::string contract;
    std::string commit;
    db::CachedColumns columns;
    std::set<std::size_t> unfit;  // Columns that were too large, too slow, or could not be read whole.
    Duration credit{};            // The time of the queries that lacked a column, less that of the fills.
    bool is_asked_for = false;    // These two are by the running query.
    bool is_missed = false;
  };

  Entry& entry_for(const std::string& key, const PolicyPlan& plan);
  void fill(Entry& entry, EngineCore& core, const Request& request, const std::vector<std::size_t>& missing);
  void evict();

  std::int64_t max_bytes_;
  int scans_ = 0;             // By the running query.
  std::int64_t size_ = 0;     // In bytes, after the last query.
  std::list<Entry> entries_;  // From the most recently used.
  std::chrono::steady_clock::time_point query_start_;
};

}  // namespace stipule::engine
