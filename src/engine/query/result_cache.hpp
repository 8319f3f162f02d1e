#pragma once

#include <list>
#include <map>
#include <mutex>

#include <stipule/options.hpp>
#include <stipule/reports.hpp>

#include "duckdb/result/results.hpp"

namespace stipule::engine {

// Threads may share one.
class ResultCache {
 public:
  struct Answer {
    std::shared_ptr<const db::Recording> rows;
    std::vector<NoiseInterval> noise;
  };

  explicit ResultCache(CacheOptions options) : options_(options) {}

  std::optional<Answer> find(const std::string& key);
  void keep(const std::string& key, Answer answer);

 private:
  struct Entry {
    std::string key;
    Answer answer;
    std::int64_t bytes = 0;
    std::chrono::steady_clock::time_point made;
  };
  using Entries = std::list<Entry>;

  void drop(Entries::iterator entry);

  CacheOptions options_;
  std::mutex mutex_;
  Entries entries_;  // The most recently used first.
  std::map<std::string, Entries::iterator> by_key_;
  std::int64_t bytes_ = 0;
};

}  // namespace stipule::engine
