// Whole query results, kept in memory. The least recently used is evicted first.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include <stipule/options.hpp>
#include <stipule/reports.hpp>

#include "duckdb/result/result_handle.hpp"

namespace stipule::engine {

// Threads may share a cache.
class ResultCache {
 public:
  struct CachedResult {
    std::shared_ptr<const db::MaterializedResult> rows;
    std::vector<NoiseInterval> noise;
  };

  explicit ResultCache(CacheOptions options) : options_(options) {}

  std::optional<CachedResult> find(const std::string& key);
  void insert(const std::string& key, CachedResult result);

 private:
  struct CacheEntry {
    std::string key;
    CachedResult result;
    std::int64_t bytes = 0;
    std::chrono::steady_clock::time_point created_at;
  };
  using LruList = std::list<CacheEntry>;

  void evict(LruList::iterator entry);

  CacheOptions options_;
  std::mutex mutex_;
  LruList entries_;  // The most recently used comes first.
  std::map<std::string, LruList::iterator> by_key_;
  std::int64_t bytes_ = 0;
};

}  // namespace stipule::engine
